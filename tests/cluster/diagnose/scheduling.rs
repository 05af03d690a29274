//! `explain` and `doctor --suggest`, held against the real scheduler and controllers.

use fastrand::Rng;

use super::generated::{generated_node, generated_pod};
use super::*;
use crate::common::control_plane::ADMIN;
use crate::common::install::Installed;
use crate::common::pods::{TOLERATING, policy};
use crate::common::{assert_contains, eventually};

/// The pod's node, or nothing once the scheduler has tried and found none.
pub fn placement(cluster: &ControlPlane, namespace: &str, name: &str) -> Option<String> {
    let read = || cluster.get(&format!("{}/{name}", pods(namespace))).ok();
    let is_tried =
        |pod: Value| pod["spec"]["nodeName"].is_string() || pod["status"]["conditions"][0]["reason"] == "Unschedulable";
    eventually(true, || is_tried(read()));
    read()["spec"]["nodeName"].as_str().map(str::to_owned)
}

fn delete(cluster: &ControlPlane, path: &str) {
    cluster.call(ADMIN, "DELETE", &format!("{path}?gracePeriodSeconds=0"), &Value::Null).ok();
}

fn group<'a>(pod: &'a Value, node: &str) -> &'a Value {
    items(&pod["placement"]["groups"]).iter().find(|group| items(&group["nodes"]).contains(&json!(node))).unwrap()
}

#[test]
#[ignore = "needs a cluster: make test"]
fn explain_names_each_cause_of_pending() {
    let mut cluster = start();
    let taint = |key, value| format!("taints: [{{key: {key}, value: '{value}', effect: NoSchedule}}]");
    let a100 = "labels: {model: a100}";
    for (name, fields) in [
        ("true-1", [EIGHT_GPUS, a100, &taint("nvidia.com/gpu", "true")]),
        ("true-2", [EIGHT_GPUS, a100, &taint("nvidia.com/gpu", "true")]),
        ("sku", [EIGHT_GPUS, a100, &taint("sku", "gpu")]),
        ("t4", [EIGHT_GPUS, "labels: {model: t4}", "handlers: [runc]"]),
        ("full", [EIGHT_GPUS, a100, NVIDIA_TAINT]),
        ("small", ["resources: {nvidia.com/gpu: 1}", a100, NVIDIA_TAINT]),
        ("cordoned", [EIGHT_GPUS, a100, "cordoned: true"]),
        ("down", [EIGHT_GPUS, a100, &taint("node.kubernetes.io/unreachable", "")]),
    ] {
        cluster.machine(name, &fields);
    }
    cluster.machine("card", &["labels: {model: a100, feature.node.kubernetes.io/pci-10de.present: 'true'}"]);
    cluster.machine("cpu", &[a100]);
    cluster.runtime_class("nvidia");
    cluster.runtime_class("gone");
    let gpus = |count: u32| app(&[&format!("resources: {{limits: {{nvidia.com/gpu: {count}}}}}")]);
    cluster.running("default", "full", pod("little", &[&gpus(2)]));
    cluster.running("kube-public", "full", pod("big", &[&gpus(5)]));
    let present = "tolerations: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]";
    let affinity = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        {nodeSelectorTerms: [{matchExpressions: [{key: model, operator: In, values: [h100]}]}]}}}";
    let claim = "volumes: [{name: data, persistentVolumeClaim: {claimName: absent}}]";
    for pod in [
        pod("stuck", &[&gpus(2), present, "nodeSelector: {model: a100}"]),
        pod("typo", &[&app(&["resources: {limits: {nvidia.com/gpus: 1}}"])]),
        pod("picky", &[&gpus(1), affinity]),
        pod("no-volume", &[&gpus(1), claim]),
        pod("no-handler", &[&gpus(1), "runtimeClassName: nvidia", "nodeSelector: {model: t4}"]),
        pod("no-class", &[&gpus(1), "runtimeClassName: gone"]),
        pod("gated", &[&gpus(1), "schedulingGates: [{name: example.com/quota}]"]),
    ] {
        cluster.create("default", &pod).ok();
    }
    delete(&cluster, "/apis/node.k8s.io/v1/runtimeclasses/gone");
    cluster.start_controllers();
    let explain = |name: &str| cluster.gpuveil(&format!("explain -o json {name}")).succeeded().json()["pod"].take();
    let tried = |name, node: Option<&str>| {
        assert_eq!(placement(&cluster, "default", name).as_deref(), node);
        explain(name)
    };

    let stuck = tried("stuck", None);
    for (node, id, cause, fix) in [
        (
            "true-1",
            "toleration-mismatch",
            "nvidia.com/gpu=true:NoSchedule, but the pod's toleration has the value \"present\"",
            "value: \"true\"",
        ),
        ("sku", "taint", "sku=gpu:NoSchedule", "{key: sku, value: \"gpu\", effect: NoSchedule}"),
        ("t4", "selector", "wants model=a100, but the label is \"t4\"", "--show-labels"),
        ("full", "in-use", "nvidia.com/gpu", "Wait"),
        ("small", "too-small", "needs 2 of nvidia.com/gpu", "Request less"),
        ("cordoned", "cordoned", "a cordon", "uncordon"),
        ("down", "node-not-ready", "unreachable", "Wait"),
        ("card", "not-advertised", "NVIDIA card", "doctor"),
        ("cpu", "not-advertised", "No nvidia.com/gpu is advertised.", ""),
    ] {
        let causes = &group(&stuck, node)["causes"];
        assert_eq!(each(causes, "id"), [id], "{node}");
        assert_contains(each(causes, "cause")[0], cause);
        assert_contains(each(causes, "fix")[0], fix);
    }
    assert_eq!(group(&stuck, "true-1")["nodes"], json!(["true-1", "true-2"]));
    assert_eq!(stuck["placement"]["fits"], false);
    let text = cluster.gpuveil("explain stuck").succeeded().stdout;
    assert_contains(&text, "held by kube-public/big (5) and default/little (2).");
    assert_contains(&text, "The scheduler says: 0/10 nodes are available");

    let typo = tried("typo", None);
    assert_contains(with(&typo["causes"], "id", "no-such-resource")["fix"].as_str().unwrap(), "are nvidia.com/gpu.");
    assert_eq!(each(&group(&tried("picky", None), "t4")["causes"], "id"), ["affinity"]);
    let unknown = tried("no-volume", None)["placement"].take();
    assert_eq!((&unknown["fits"], &unknown["notChecked"]), (&Value::Null, &json!(["volume claims"])));
    assert_eq!(each(&tried("no-handler", Some("t4"))["causes"], "id"), ["missing-handler"]);
    assert_eq!(each(&tried("no-class", Some("t4"))["causes"], "id"), ["missing-runtime-class"]);
    assert_eq!(each(&explain("gated")["causes"], "id"), ["scheduling-gate"]);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn explain_agrees_with_the_scheduler_on_generated_pods_and_nodes() {
    let seed = std::env::var("GPUVEIL_TEST_SEED").map_or(7, |seed| seed.parse().unwrap());
    let (mut random, mut cluster) = (Rng::with_seed(seed), start());
    for number in 0..10 {
        cluster.machine(&format!("node-{number}"), &generated_node(&mut random).each_ref().map(String::as_str));
    }
    let class = "{metadata: {name: heavy}, handler: kata, overhead: {podFixed: {cpu: 750m}}, scheduling: {nodeSelector: {model: a100}}}";
    cluster.post("/apis/node.k8s.io/v1/runtimeclasses", &yaml(class)).ok();
    cluster.start_controllers();

    let mut placed = 0;
    for number in 0..120 {
        // The gate holds the scheduler back until `explain` has answered.
        let name = format!("pod-{number}");
        let (pod, path) = (generated_pod(&mut random, &name), format!("{}/{name}", pods("default")));
        cluster.create("default", &pod).ok();
        let explained = cluster.gpuveil(&format!("explain -o json {name}")).succeeded().json()["pod"].take();
        cluster.patch(&path, "spec: {schedulingGates: null}").ok();
        let node = placement(&cluster, "default", &name);
        assert_eq!(explained["placement"]["fits"], node.is_some(), "seed {seed}: {pod}\n{explained:#}");
        if let Some(node) = &node {
            assert_eq!(group(&explained, node)["causes"], json!([]), "seed {seed}: {pod}");
            placed += 1;
        }
        // Some stay, so that the nodes fill up.
        if node.is_none() || random.u8(..4) > 0 {
            delete(&cluster, &path);
            // The scheduler hears of pods in order, so it knows of this before it sees the next.
            eventually(404, || cluster.get(&path).status);
        }
    }
    assert!((20..=100).contains(&placed), "seed {seed} tests little: {placed} of 120 pods were placed");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn explain_finds_what_stops_a_workload_s_pods() {
    let mut cluster = Installed::in_cluster();
    cluster.plane.start_controllers();
    let create = |namespace, kind: &str, name, fields: &[&str], spec: &str| {
        let mut object = workload(kind, &pod(name, fields));
        json_patch::merge(&mut object["spec"], &yaml(spec));
        let path =
            format!("/apis/{}/namespaces/{namespace}/{}s", object["apiVersion"].as_str().unwrap(), kind.to_lowercase());
        cluster.post(&path, &object).ok();
    };
    let explain = |line: &str| cluster.gpuveil(&format!("explain {line}")).succeeded();
    cluster
        .patch("/api/v1/namespaces/plain", "metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}")
        .ok();
    for kind in ["Deployment", "Job"] {
        create("enforce", kind, "stray", &[&app(&[]), TOLERATING], "{}");
        let explained = explain(&format!("-n enforce {kind}/stray -o json")).json();
        assert_eq!(
            (each(&explained["workload"]["denials"], "rule"), &explained["pod"]),
            (vec!["stray-toleration"], &Value::Null)
        );

        create("plain", kind, "root", &[&app(&[PRIVILEGED])], "{}");
        eventually(true, || explain(&format!("-n plain {kind}/root")).stdout.contains("violates PodSecurity"));

        create("plain", kind, "train", &[&app(&[ONE_GPU])], "{}");
        eventually(1, || explain(&format!("-n plain {kind} train -o json")).json()["workload"]["pending"].take());
        assert_contains(&explain(&format!("-n plain {kind}/train")).stdout, "No node advertises \"nvidia.com/gpu\"");
    }
    create("audit", "Deployment", "zero", &[&app(&[]), TOLERATING], "{replicas: 0}");
    create("audit", "Job", "queued", &[&app(&[])], "{suspend: true}");
    create("audit", "Job", "classy", &[&app(&[]), "runtimeClassName: absent"], "{}");
    for (topic, id) in
        [("deploy/zero", "scaled-to-zero"), ("job/queued", "suspended"), ("jobs.batch/classy", "missing-runtime-class")]
    {
        let explained = explain(&format!("-n audit {topic} -o json")).json()["workload"].take();
        assert_eq!((each(&explained["causes"], "id"), &explained["denials"]), (vec![id], &json!([])));
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn the_suggested_policy_gets_a_stuck_pod_scheduled_as_each_platform_taints_its_nodes() {
    let mut cluster = Installed::in_cluster();
    cluster.machine("cpu", &[]);
    cluster.plane.start_controllers();
    let spot = "{key: kubernetes.azure.com/scalesetpriority, value: spot, effect: NoSchedule}";
    cluster.machine("spot", &[EIGHT_GPUS, &format!("taints: [{spot}, {{key: sku, value: gpu, effect: NoSchedule}}]")]);
    for (platform, taints) in [
        ("gke", "{key: nvidia.com/gpu, value: present, effect: NoSchedule}"),
        ("aks", "{key: sku, value: gpu, effect: NoSchedule}"),
        ("karpenter", "{key: nvidia.com/gpu, value: 'true', effect: NoSchedule}"),
        ("custom", "{key: nvidia.com/gpu, effect: NoExecute}, {key: dedicated, value: gpu-jobs, effect: NoSchedule}"),
    ] {
        // Under a policy without this platform's taint, the pod is stuck.
        let probe = pod(platform, &[&app(&[ONE_GPU])]);
        let is_completed = || cluster.try_out("enforce", &probe).text.contains("add-tolerations");
        cluster.apply(policy("default", &json!({"taints": []})));
        eventually(false, is_completed);
        cluster.machine(platform, &[EIGHT_GPUS, &format!("taints: [{taints}]")]);
        cluster.create("enforce", &probe).ok();
        assert_eq!(placement(&cluster, "enforce", platform), None);
        assert!(each(&cluster.gpuveil("doctor -o json").json()["faults"], "id").contains(&"unlisted-taint"));

        let suggestion = cluster.gpuveil("doctor --suggest").succeeded().stdout;
        assert_eq!(yaml(&suggestion), cluster.gpuveil("doctor --suggest -o json").json());
        assert!(!yaml(&suggestion).to_string().contains("spot"), "{suggestion}");
        cluster.apply(suggestion);
        delete(&cluster, &format!("{}/{platform}", pods("enforce")));
        eventually(true, is_completed);
        cluster.create("enforce", &probe).ok();
        eventually(Some(platform.to_owned()), || placement(&cluster, "enforce", platform));
        cluster.gpuveil("doctor").succeeded();
        delete(&cluster, &format!("/api/v1/nodes/{platform}"));
    }
}
