//! Each fault of nodes and of the GPU stack is planted in a cluster that had none.

use super::*;
use crate::common::assert_contains;
use crate::common::control_plane::ADMIN;
use crate::common::pods::TOLERATING;

const CARD: &str = "labels: {feature.node.kubernetes.io/pci-10de.present: 'true'}";
const BOTH_HANDLERS: &str = "handlers: ['', runc, nvidia]";

/// Each fault's id, with the objects that have it.
pub fn faults(cluster: &ControlPlane) -> Vec<String> {
    let doctor = cluster.gpuveil("doctor -o json");
    let describe = |fault: &Value| {
        assert!(fault["fix"].as_str().is_some_and(|fix| !fix.is_empty()), "{fault}");
        let words = std::iter::once(&fault["id"]).chain(items(&fault["objects"]));
        words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let faults: Vec<_> = items(&doctor.json()["faults"]).iter().map(describe).collect();
    assert_eq!(doctor.status, i32::from(!faults.is_empty()), "{doctor:?}");
    faults
}

pub const NONE: [&str; 0] = [];

#[test]
#[ignore = "needs a cluster: make test"]
fn doctor_finds_each_fault_of_nodes_and_the_stack_and_none_in_a_healthy_cluster() {
    let cluster = start();
    let delete = |path: &str| cluster.call(ADMIN, "DELETE", path, &Value::Null).ok();
    let with_node = |fields: &[&str]| {
        cluster.machine("odd", fields);
        let found = faults(&cluster);
        delete("/api/v1/nodes/odd");
        found
    };
    assert_eq!(faults(&cluster), NONE);
    cluster.machine("control", &["taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]"]);
    assert_eq!(with_node(&[EIGHT_GPUS]), NONE, "where every worker has GPUs, none needs a taint");

    // GPUs arrive through CDI: there is a handler, and neither a RuntimeClass nor a use for one.
    cluster.machine("cpu", &[]);
    for name in ["a100-1", "a100-2"] {
        cluster.machine(name, &[EIGHT_GPUS, NVIDIA_TAINT, BOTH_HANDLERS, "labels: {karpenter.sh/nodepool: a100}"]);
    }
    cluster.daemon_set("kube-system", "plugin", &[&image(PLUGIN_IMAGE, &[PRIVILEGED]), TOLERATING]);
    cluster.daemon_set("kube-system", "mirrored", &["containers: [{name: nvidia-dcgm-ctr, image: copy}]"]);
    assert_eq!(faults(&cluster), ["stack-not-tolerating a100-1 a100-2"]);
    delete("/apis/apps/v1/namespaces/kube-system/daemonsets/mirrored");
    cluster.daemon_set("kube-system", "amd", &[&image("rocm/k8s-device-plugin", &[])]);
    cluster.daemon_set("kube-system", "logs", &[&image("fluent-bit", &[])]);
    cluster.running("default", "a100-1", pod("train", &[&app(&["resources: {limits: {nvidia.com/gpu: 3}}"])]));
    cluster.running("default", "a100-2", pod("done", &[&app(&[ONE_GPU])]));
    cluster.patch(&format!("{}/done/status", pods("default")), "status: {phase: Succeeded}").ok();
    let pool = json!({
        "name": "a100",
        "nodes": ["a100-1", "a100-2"],
        "gpus": {"nvidia.com/gpu": {"inUse": 3, "total": 16}},
        "taints": ["nvidia.com/gpu=present:NoSchedule"],
        "runtimeHandlers": ["nvidia", "runc"],
    });
    assert_eq!(cluster.gpuveil("doctor -o json").succeeded().json()["pools"], json!([pool]));
    assert_contains(&cluster.gpuveil("doctor").succeeded().stdout, "3/16 nvidia.com/gpu");

    let taints =
        |extra| format!("taints: [{{key: nvidia.com/gpu, effect: NoSchedule}}, {{key: {extra}, effect: NoSchedule}}]");
    assert_eq!(with_node(&[EIGHT_GPUS]), ["untainted-gpu-node odd"]);
    assert_eq!(with_node(&[CARD, NVIDIA_TAINT]), ["gpu-not-advertised odd"]);
    assert_eq!(with_node(&[CARD, NVIDIA_TAINT, "resources: {nvidia.com/GH100_H200_141GB: 8}"]), NONE);
    assert_eq!(with_node(&[EIGHT_GPUS, &taints("node.kubernetes.io/not-ready")]), NONE);
    assert_eq!(with_node(&[EIGHT_GPUS, &taints("gpu-unhealthy")]), NONE);
    assert_eq!(with_node(&[EIGHT_GPUS, &taints("team")]), ["stack-not-tolerating odd"]);
    let sku = "taints: [{key: sku, value: gpu, effect: NoSchedule}]";
    assert_eq!(with_node(&[CARD, sku]), ["gpu-not-advertised odd", "unlisted-taint odd", "stack-not-tolerating odd"]);
    cluster.daemon_set(
        "kube-system",
        "second",
        &[&image(PLUGIN_IMAGE, &[]), "tolerations: [{key: dedicated, operator: Exists}]"],
    );
    assert_eq!(
        with_node(&[EIGHT_GPUS, "taints: [{key: dedicated, value: ml, effect: NoSchedule}]"]),
        ["unlisted-taint odd"]
    );
    delete("/apis/apps/v1/namespaces/kube-system/daemonsets/second");

    if cluster.dra_machine("dra", &[CARD, NVIDIA_TAINT]) {
        let claims = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
        let claim = "{metadata: {name: one}, spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]}}}";
        cluster.post(claims, &yaml(claim)).ok();
        let result = "{request: gpu, driver: gpu.nvidia.com, pool: dra, device: gpu-0}";
        cluster
            .patch(
                &format!("{claims}/one/status"),
                &format!("status: {{allocation: {{devices: {{results: [{result}]}}}}}}"),
            )
            .ok();
        let pools = cluster.gpuveil("doctor -o json").succeeded().json()["pools"].take();
        assert_eq!(pools[0]["gpus"], json!({"gpu.nvidia.com": {"inUse": 1, "total": 2}}));
    }

    let suggested_class =
        || cluster.gpuveil("doctor --suggest -o json").succeeded().json()["spec"]["runtimeClassName"].take();
    delete("/apis/apps/v1/namespaces/kube-system/daemonsets/plugin");
    assert_eq!(faults(&cluster), ["missing-runtime-class"]);
    cluster.daemon_set("kube-system", "plugin", &[&image(PLUGIN_IMAGE, &[]), ANYWHERE, "runtimeClassName: nvidia"]);
    assert_contains(&cluster.gpuveil("doctor").stdout, "so the DaemonSet kube-system/plugin cannot make pods");
    cluster.runtime_class("gpu");
    assert_eq!(suggested_class(), "gpu");
    cluster.runtime_class("nvidia");
    assert_eq!((faults(&cluster), suggested_class()), (vec![], json!("nvidia")));
    cluster.machine("plain", &[EIGHT_GPUS, NVIDIA_TAINT, "handlers: [runc]"]);
    assert_eq!((faults(&cluster), suggested_class()), (vec!["missing-handler plain".into()], json!("")));
    delete("/api/v1/nodes/plain");

    cluster.namespace("typo", "enforcing", "");
    cluster.namespace("hopeful", "enforce", "");
    cluster.namespace("lost", "", "absent");
    cluster.patch("/api/v1/namespaces/default", "metadata: {labels: {gpuveil.io/mod: audit}}").ok();
    assert_eq!(
        faults(&cluster),
        ["bad-label default", "bad-label typo", "label-without-effect hopeful", "policy-unavailable lost"]
    );
    assert_eq!(each(&cluster.gpuveil("doctor -n lost -o json").json()["faults"], "id"), ["policy-unavailable"]);
}
