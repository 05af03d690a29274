//! Pods and policies for the properties, and short ways to judge them.

use gpuveil::Pod;
use gpuveil::Policy;
use gpuveil::{Creator, Facts, Input, Operation, Scope, Verdict};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::pods::{AMD, CVD, NVD, policy};
use crate::common::{items, patched};

pub const NVIDIA: [&str; 3] = ["nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "aliyun.com/gpu-mem"];
pub const OTHER: [&str; 3] = ["amd.com/gpu", "nvidia.com/pgpu", "deviceclass.resource.kubernetes.io/nic"];
pub const NONE: [&str; 4] = ["cpu", "nvidia.com/gpumem", "nvidia.com/hostdev", "nvidia.com/a100"];
pub const SWARM: &str = "DOCKER_RESOURCE_GPU";
pub const RUN_AI_KEY: &str = "RUNAI-VISIBLE-DEVICES";
pub const ZEROS: [&str; 2] = ["0", "0e3"];

pub type Values = BoxedStrategy<Value>;

pub fn one_of(choices: Value) -> Values {
    select(items(&choices).to_vec()).boxed()
}

pub fn list(item: Values, most: usize) -> Values {
    vec(prop_oneof![20 => item, 1 => Just(Value::Null)], 0..=most).prop_map(Value::from).boxed()
}

/// Each field may also be absent or null, and there is always one that gpuveil has never heard of.
pub fn object(fields: Vec<(&'static str, Values)>) -> Values {
    let field = |(name, value): (&'static str, Values)| {
        prop_oneof![6 => value.prop_map(Some), 2 => Just(None), 1 => Just(Some(Value::Null))]
            .prop_map(move |value| Some((name, value?)))
    };
    let fields: Vec<_> = fields.into_iter().map(field).collect();
    fields
        .prop_map(|fields| fields.into_iter().flatten().chain([("future/field~", json!({"a": [1]}))]).collect())
        .boxed()
}

pub fn containers_list() -> Values {
    let source = json!([null, null, null, null, null, {"fieldRef": {}}, {"configMapKeyRef": {"key": NVD}}, {"configMapKeyRef": {"key": RUN_AI_KEY}}, {"configMapKeyRef": {"key": "mine"}}, {"configMapKeyRef": {"key": NVD, "optional": true}}]);
    let entry = object(vec![
        ("name", one_of(json!([NVD, NVD, NVD, CVD, CVD, AMD, SWARM, "OTHER", "nvidia_visible_devices"]))),
        ("value", one_of(json!(["", "void", "none", "all", "0", "-1", "a\n\u{1b}"]))),
        ("valueFrom", one_of(source)),
    ]);
    let amounts = || {
        let amount = (
            select([&NVIDIA[..], &OTHER, &NONE, &NONE].concat()),
            one_of(json!([ZEROS[0], ZEROS[1], "1", 1, "1000m"])),
        );
        vec(amount, 0..2).prop_map(Value::from_iter).boxed()
    };
    let claims = one_of(json!([[], [], [], [{"name": "claim"}]]));
    let container = object(vec![
        ("name", one_of(json!(["app", "shared", "logs", "a/b~\n"]))),
        ("env", list(entry, 4)),
        ("resources", object(vec![("limits", amounts()), ("requests", amounts()), ("claims", claims)])),
        ("restartPolicy", one_of(json!(["Always"]))),
        ("securityContext", one_of(json!([{}, {"privileged": true}]))),
    ]);
    list(container, 3)
}

pub fn pods() -> Values {
    let toleration = object(vec![
        ("key", one_of(json!(["nvidia.com/gpu", "sku", ""]))),
        ("operator", one_of(json!(["Exists", "Equal", "Gt"]))),
        ("value", one_of(json!(["gpu", "present"]))),
        ("effect", one_of(json!(["NoSchedule", "NoExecute"]))),
    ]);
    let annotations = json!([{}, {"a": "b"}, {"gpuveil.io/changes": "x"}, {"cdi.k8s.io/\n": "x"}, {"nvidia.com/container.app.gpu-memory.request": "1Gi"}]);
    let spec = object(vec![
        ("initContainers", containers_list()),
        ("containers", containers_list()),
        ("tolerations", list(toleration, 2)),
        ("runtimeClassName", one_of(json!(["", "", "kata"]))),
        ("schedulerName", one_of(json!(["kai-scheduler", "default-scheduler"]))),
        ("nodeName", one_of(json!(["", "", "node"]))),
    ]);
    object(vec![("metadata", object(vec![("annotations", one_of(annotations))])), ("spec", spec)])
}

pub fn policies() -> impl Strategy<Value = Policy> {
    let taints = json!([null, [], [{"key": "sku", "value": "gpu"}, {"key": "sku"}, {"key": "sku", "effect": "NoExecute", "vendor": "AMD"}]]);
    (one_of(taints), select(&["nvidia", ""]), any::<[bool; 4]>()).prop_map(
        |(taints, class, [set_cuda, extra, share, libraries])| {
            let spec = json!({
                "taints": taints,
                "runtimeClassName": class,
                "setCudaVisibleDevices": set_cuda,
                "extraResources": extra.then_some(["nvidia.com/a1*"]),
                "allowUnrequested": share.then(|| json!([{"containers": ["sha*"]}])),
                "allowDriverLibraries": libraries.then(|| json!([{"containers": ["logs"]}])),
            });
            gpuveil::DeclaredPolicy::from_object(&policy("generated", &spec), &gpuveil::CHECK_IDS).unwrap().policy
        },
    )
}

pub fn evaluate(pod: &Value, old: Option<&Value>, scope: Scope, policy: &Policy) -> Verdict {
    let (pod, old) = (Pod::deserialize(pod).unwrap(), old.map(|old| Pod::deserialize(old).unwrap()));
    let operation = old.as_ref().map_or(Operation::Create(Creator::Anyone), |old| Operation::Update { old });
    gpuveil::evaluate(&Input { pod: &pod, namespace: "ml", operation, scope }, policy, Facts::NONE)
}

pub fn admitted(pod: &Value, policy: &Policy) -> Value {
    patched(pod, &json!(evaluate(pod, None, Scope::Mutations, policy).patch))
}

pub fn config() -> ProptestConfig {
    let default = ProptestConfig::default();
    let rng_seed = if default.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { default.rng_seed };
    ProptestConfig { cases: default.cases.max(1000), rng_seed, failure_persistence: None, ..default }
}
