//! `plan`, held against what `enforce` then does to the pods that real controllers make.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::generated::pick;
use super::*;
use crate::common::eventually;
use crate::common::install::Installed;
use crate::common::pods::{TOLERATING, policy};

const NAMESPACES: [(&str, &str); 3] = [("one", ""), ("two", "second"), ("three", "third")];
const WORKLOADS: usize = 72;
const KINDS: [&str; 7] = ["Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"];

/// A workload's namespace and name.
type Names = BTreeSet<(String, String)>;

fn generated_policy(random: &mut Rng, name: &str) -> Value {
    let fields = [
        pick(
            random,
            &[
                "actions: {}",
                "actions: {stray-toleration: Warn}",
                "actions: {lost-gpu: Deny, incidental-toleration: Deny}",
            ],
        ),
        pick(
            random,
            &["runtimeClassName: nvidia", "gpusPerNode: 16", "taints: [{key: nvidia.com/gpu}, {key: sku, value: gpu}]"],
        ),
        pick(random, &["allowUnrequested: []", "allowUnrequested: [{images: [shell]}]"]),
        pick(
            random,
            &[
                "exceptions: []",
                "exceptions: [{checks: [privileged-container], images: [docker]}]",
                "exceptions: [{checks: [stray-toleration, device-mount], namespaces: ['*'], expiresAt: '2020-01-01'}]",
            ],
        ),
    ];
    policy(name, &yaml(&format!("{{{}}}", fields.join(", "))))
}

fn generated_workload(random: &mut Rng, name: &str, kind: &str) -> Value {
    let containers = (0..random.usize(1..3)).map(|number| {
        let image = pick(random, &["cuda", "cuda", "docker", "shell"]);
        let gpus = pick(random, &["resources: {}", "resources: {}", ONE_GPU]);
        let extra = match random.bool() {
            true => "",
            false => pick(
                random,
                &[
                    ALL,
                    PRIVILEGED,
                    "envFrom: [{configMapRef: {name: all}}]",
                    "volumeMounts: [{name: gpu, mountPath: /gpu}]",
                ],
            ),
        };
        format!("{{name: c{number}, image: {image}, {gpus}, {extra}}}")
    });
    let containers = format!("containers: [{}]", containers.collect::<Vec<_>>().join(", "));
    let sku = "tolerations: [{key: sku, value: gpu}]";
    let placement = match random.u8(..3) {
        0 => "",
        _ => {
            pick(random, &[TOLERATING, ANYWHERE, sku, "runtimeClassName: nvidia", "nodeName: gpu-1", "nodeName: cpu-1"])
        }
    };
    // A DaemonSet must have a node to make a pod for.
    let placement = if kind == "DaemonSet" && placement.starts_with("nodeName") { "" } else { placement };
    let mut pod = pod(name, &[&containers, "volumes: [{name: gpu, hostPath: {path: /dev/nvidia0}}]", placement]);
    pod["metadata"]["labels"]["app"] = name.into();
    if kind == "DaemonSet" {
        pod["spec"]["tolerations"] = yaml(ANYWHERE)["tolerations"].take();
    } else if kind == "Pod" {
        return pod;
    }
    let mut object = workload(kind, &pod);
    if random.bool() {
        json_patch::merge(&mut object["spec"], &idleness(kind, true));
    }
    object
}

fn idleness(kind: &str, is_idle: bool) -> Value {
    match kind {
        "Job" => json!({"suspend": is_idle}),
        "Deployment" | "StatefulSet" | "ReplicaSet" => json!({"replicas": u8::from(!is_idle)}),
        _ => json!({}),
    }
}

fn collection(namespace: &str, object: &Value) -> String {
    match [&object["apiVersion"], &object["kind"]].map(|text| text.as_str().unwrap()) {
        [_, "Pod"] => pods(namespace),
        [version, kind] => format!("/apis/{version}/namespaces/{namespace}/{}s", kind.to_lowercase()),
    }
}

fn named(report: &Value, is_wanted: impl Fn(&Value) -> bool) -> Names {
    let text = |object: &Value| object["name"].as_str().unwrap().to_owned();
    let all = items(&report["namespaces"])
        .iter()
        .flat_map(|one| items(&one["workloads"]).iter().map(move |plan| (one, plan)));
    all.filter(|(_, plan)| is_wanted(plan)).map(|(namespace, plan)| (text(namespace), text(plan))).collect()
}

/// Makes a workload anew, and awake, under a controller that has no delay left from earlier refusals. Returns a function
/// that tells whether gpuveil denied its pod, as soon as that is known.
fn recreate(
    cluster: &ControlPlane,
    namespace: &str,
    object: &Value,
    round: &str,
) -> impl Fn(&ControlPlane) -> Option<bool> + use<> {
    let (app, kind) = (object["metadata"]["name"].as_str().unwrap().to_owned(), object["kind"].as_str().unwrap());
    let (name, mut object) = (format!("{app}-{round}"), object.clone());
    if kind == "CronJob" {
        object = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": object["spec"]["jobTemplate"]["spec"]});
    }
    object["metadata"]["name"] = name.as_str().into();
    json_patch::merge(&mut object["spec"], &idleness(kind, false));
    if object["spec"]["selector"].is_object() {
        object["spec"]["selector"]["matchLabels"]["round"] = round.into();
        object["spec"]["template"]["metadata"]["labels"]["round"] = round.into();
    }
    let reply = cluster.post(&collection(namespace, &object), &object);
    assert!(reply.is_ok() || kind == "Pod", "{reply:?}");
    let (namespace, refusal) = (namespace.to_owned(), (!reply.is_ok()).then_some(reply.text));
    move |cluster| {
        let is_own = |object: &Value| object["name"].as_str().unwrap().starts_with(&name);
        let events =
            cluster.get(&format!("/api/v1/namespaces/{namespace}/events?fieldSelector=reason%3DFailedCreate")).ok();
        let event = items(&events["items"]).iter().find(|event| is_own(&event["involvedObject"]));
        match refusal.as_deref().or(event.and_then(|event| event["message"].as_str())) {
            Some(message) => {
                assert!(message.contains("validate.gpuveil.io") && message.contains("denied the request"), "{message}");
                Some(true)
            }
            None => cluster.list_pods(&namespace, &app).iter().any(|pod| is_own(&pod["metadata"])).then_some(false),
        }
    }
}

fn denied_by_enforce(cluster: &ControlPlane, workloads: &[(&str, Value)], round: &str) -> Names {
    let results: Vec<_> =
        workloads.iter().map(|(namespace, object)| recreate(cluster, namespace, object, round)).collect();
    let denied = workloads.iter().zip(results).filter(|((_, object), result)| {
        eventually((&object["metadata"]["name"], true), || (&object["metadata"]["name"], result(cluster).is_some()));
        result(cluster).unwrap()
    });
    denied
        .map(|((namespace, object), _)| (namespace.to_string(), object["metadata"]["name"].as_str().unwrap().into()))
        .collect()
}

/// Waits until the server judges by the stored policies, which it says in their status.
fn await_policies(cluster: &ControlPlane) {
    let is_seen =
        |policy: &Value| policy["status"]["conditions"][0]["observedGeneration"] == policy["metadata"]["generation"];
    eventually(true, || items(&cluster.get("/apis/gpuveil.io/v1alpha1/gpupolicies").ok()["items"]).iter().all(is_seen));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn plan_names_exactly_what_enforce_denies_while_scheduling_and_its_suggestion_admits_that() {
    let seed = std::env::var("GPUVEIL_TEST_SEED").map_or(7, |seed| seed.parse().unwrap());
    let (mut random, mut cluster) = (Rng::with_seed(seed), Installed::in_cluster());
    let roomy = "resources: {nvidia.com/gpu: 512, pods: 1000}";
    cluster.machine("gpu-1", &[roomy, NVIDIA_TAINT]);
    cluster.machine("gpu-2", &[roomy, "taints: [{key: sku, value: gpu, effect: NoSchedule}]"]);
    cluster.machine("cpu-1", &["resources: {pods: 1000}"]);
    for (namespace, policy) in NAMESPACES {
        cluster.apply(generated_policy(&mut random, if policy.is_empty() { "default" } else { policy }));
        cluster.namespace(namespace, "audit", policy);
        let data = json!({"metadata": {"name": "all"}, "data": {"NVIDIA_VISIBLE_DEVICES": "all"}});
        cluster.post(&format!("/api/v1/namespaces/{namespace}/configmaps"), &data).ok();
    }
    cluster.plane.start_controllers();
    let workloads: Vec<_> = (0..WORKLOADS)
        .map(|number| {
            let object = generated_workload(&mut random, &format!("w{number:02}"), KINDS[number % KINDS.len()]);
            (NAMESPACES[number % NAMESPACES.len()].0, object)
        })
        .collect();
    workloads.iter().for_each(|(namespace, object)| _ = cluster.post(&collection(namespace, object), object).ok());
    for (namespace, object) in &workloads {
        let is_idle =
            object["kind"] == "CronJob" || object["spec"]["replicas"] == 0 || object["spec"]["suspend"] == true;
        eventually(is_idle, || cluster.list_pods(namespace, object["metadata"]["name"].as_str().unwrap()).is_empty());
    }

    let plan = |flags: &str| cluster.gpuveil(&format!("plan -A -o json {flags}"));
    let before = plan("");
    let planned = named(&before.json(), |plan| plan["outcome"] == "denied");
    assert_eq!((before.status, &before.json()["summary"]["workloads"]), (1, &json!(WORKLOADS)));
    assert!((10..WORKLOADS - 10).contains(&planned.len()), "seed {seed} tests little: {planned:?}");

    // No exception is advised for a request that the node cannot back, so those workloads stay denied.
    let is_unbacked = |plan: &Value| each(&plan["findings"], "rule").contains(&"unbacked-request");
    let unbacked = named(&before.json(), is_unbacked);
    let (suggestion, file) =
        (cluster.gpuveil("plan -A --suggest").succeeded().stdout, cluster.folder.path().join("p.yaml"));
    assert_eq!(suggestion.matches("stays denied").count(), unbacked.len(), "{suggestion}");
    std::fs::write(&file, &suggestion).unwrap();
    let previewed = plan(&format!("-f {}", file.display())).succeeded().json();
    let improved = named(&previewed, |_| true);
    assert!(
        improved.is_subset(&planned) && improved.is_superset(&(&planned - &unbacked)),
        "seed {seed}: {previewed:#}"
    );

    for (namespace, _) in NAMESPACES {
        cluster
            .patch(&format!("/api/v1/namespaces/{namespace}"), "metadata: {labels: {gpuveil.io/mode: enforce}}")
            .ok();
        eventually(json!(["void"]), || cluster.cpu_variables(namespace)[0].clone());
    }
    await_policies(&cluster);
    assert_eq!(denied_by_enforce(&cluster, &workloads, "a"), planned, "seed {seed}");

    // What admission makes of each pod, and each policy apart from its new exceptions.
    let admitted = |(namespace, object): &(&str, Value)| {
        let template =
            ["/spec/jobTemplate/spec/template", "/spec/template", ""].iter().find_map(|at| object.pointer(at));
        let mut pod = template.unwrap().clone();
        pod["metadata"]["name"] = "probe".into();
        let reply = cluster.try_out(namespace, &pod);
        reply.is_ok().then(|| reply.json()["spec"].take())
    };
    let specs = || {
        Vec::from_iter(
            items(&cluster.get("/apis/gpuveil.io/v1alpha1/gpupolicies").ok()["items"])
                .iter()
                .map(|one| one["spec"].clone()),
        )
    };
    let (old_pods, old_specs) = (Vec::from_iter(workloads.iter().map(admitted)), specs());
    cluster.apply(&suggestion);
    await_policies(&cluster);
    for (old, mut new) in old_specs.into_iter().zip(specs()) {
        new["exceptions"].as_array_mut().unwrap().truncate(items(&old["exceptions"]).len());
        assert_eq!(old, new, "seed {seed}");
    }
    for (workload, old) in workloads.iter().zip(old_pods).filter(|(_, old)| old.is_some()) {
        assert_eq!(admitted(workload), old, "seed {seed}");
    }
    assert_eq!(denied_by_enforce(&cluster, &workloads, "b"), unbacked, "seed {seed}");
    let remaining = named(&plan("").json(), |plan| plan["outcome"] == "denied");
    assert_eq!(
        Names::from_iter(remaining.into_iter().map(|(namespace, name)| (namespace, name[..3].into()))),
        unbacked
    );
}
