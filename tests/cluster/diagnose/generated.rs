//! Random nodes and pods, from so few values that they often just fit or just miss.

use fastrand::Rng;
use serde_json::Value;

use crate::common::pods::pod;

pub fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn some(random: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng, usize) -> String) -> String {
    (0..random.usize(..=most)).map(|number| make(random, number)).collect::<Vec<_>>().join(", ")
}

const TAINT_KEYS: [&str; 3] = ["nvidia.com/gpu", "sku", "node.kubernetes.io/disk-pressure"];
const EFFECTS: [&str; 4] = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"];

pub fn generated_node(random: &mut Rng) -> [String; 4] {
    let taints = some(random, 2, |random, number| {
        let key = TAINT_KEYS[number * random.usize(1..3)];
        format!("{{key: {key}, value: {}, effect: {}}}", pick(random, &["a", "b"]), pick(random, &EFFECTS))
    });
    let [cpu, memory, pods, gpus] = [["1500m", "4", "8"], ["2Gi", "6G", "16Gi"], ["2", "4", "110"], ["0", "4", "8"]]
        .map(|sizes| pick(random, &sizes));
    [
        format!("taints: [{taints}]"),
        format!(
            "resources: {{cpu: {cpu}, memory: {memory}, pods: {pods}, nvidia.com/gpu: {gpus}, example.com/nic: {}}}",
            random.u8(..3)
        ),
        format!("labels: {{model: {}, count: '{gpus}'}}", pick(random, &["t4", "a100"])),
        format!("cordoned: {}", random.u8(..8) == 0),
    ]
}

pub fn generated_pod(random: &mut Rng, name: &str) -> Value {
    let container = |random: &mut Rng, name: String, extra: &str| {
        let [cpu, memory, gpus, nics] =
            [["0", "250m", "0.5", "1500m"], ["0", "512Mi", "1G", "1.5Gi"], ["0", "1", "1", "2"], ["0", "0", "0", "1"]]
                .map(|sizes| pick(random, &sizes));
        let limits = format!("{{cpu: {cpu}, memory: {memory}, nvidia.com/gpu: {gpus}, example.com/nic: {nics}}}");
        format!("{{name: {name}, image: cuda, resources: {{limits: {limits}}}, {extra}}}")
    };
    let init = some(random, 2, |random, number| {
        let policy = pick(random, &["", "restartPolicy: Always"]);
        container(random, format!("init-{number}"), policy)
    });
    let tolerations = some(random, 4, |random, _| {
        let key = pick(
            random,
            &[TAINT_KEYS[0], TAINT_KEYS[0], TAINT_KEYS[1], TAINT_KEYS[2], "node.kubernetes.io/unschedulable", "''"],
        );
        let condition = pick(
            random,
            if key == "''" { &["operator: Exists"] } else { &["operator: Exists", "value: a", "value: b"] },
        );
        format!("{{key: {key}, {condition}, effect: {}}}", pick(random, &["''", "NoSchedule", "NoExecute"]))
    });
    let term = pick(random, &["key: count, operator: Gt, values: ['4']", "key: model, operator: NotIn, values: [t4]"]);
    let affinity = format!(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{{matchExpressions: [{{{term}}}]}}]}}}}}}"
    );
    let fields = [
        &*format!("initContainers: [{init}], containers: [{}]", container(random, "app".into(), "")),
        &format!("tolerations: [{tolerations}], schedulingGates: [{{name: example.com/test}}]"),
        pick(
            random,
            &[
                "nodeSelector: {}",
                "nodeSelector: {}",
                "nodeSelector: {model: t4}",
                &affinity,
                "runtimeClassName: heavy",
            ],
        ),
    ];
    pod(name, &fields)
}
