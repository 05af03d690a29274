//! Each fault of nodes and of the GPU stack is planted in a cluster that had none.

use super::*;
use crate::common::control_plane::{ADMIN, TENANT};
use crate::common::pods::TOLERATING;
use crate::common::{assert_contains, eventually};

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
    cluster.daemon_set("default", "cdi", &[&image(PLUGIN_IMAGE, &[]), ANYWHERE, "runtimeClassName: gpu"]);
    let other_class = r#"The device plugin runs under the RuntimeClass "gpu", and the policy names "nvidia""#;
    assert!(!cluster.gpuveil("doctor").stdout.contains(other_class), "one plugin runs under the policy's class");
    delete("/apis/apps/v1/namespaces/kube-system/daemonsets/plugin");
    assert_contains(&cluster.gpuveil("doctor").succeeded().stdout, other_class);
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

/// No kubelet runs here, so no pod answers. `tests/node` has the probe's verdicts.
#[test]
#[ignore = "needs a cluster: make test"]
fn the_probe_takes_a_ready_node_of_each_pool_and_never_passes_what_it_could_not_try() {
    let cluster = start();
    let probe = |flags: &str| cluster.gpuveil(&format!("doctor --probe cuda --probe-timeout 1s {flags}"));
    let refuses = |flags: &str, cause: &str| {
        let refused = probe(flags);
        assert_eq!((refused.status, &*refused.stdout), (2, ""));
        assert_contains(&refused.stderr, cause);
    };
    refuses("", "no node has a GPU");
    refuses("--suggest", "cannot be used with");

    let pool = |name: &str| format!("labels: {{karpenter.sh/nodepool: {name}}}");
    let one_gpu = "resources: {nvidia.com/gpu: 1}";
    cluster.machine("a-cordoned", &[EIGHT_GPUS, &pool("a"), "cordoned: true"]);
    cluster.machine("a-free", &[one_gpu, &pool("a")]);
    cluster.machine("a-full", &[EIGHT_GPUS, &pool("a")]);
    cluster.machine("b-amd", &["resources: {amd.com/gpu: 1}", &pool("b")]);
    cluster.machine("c-full", &[one_gpu, &pool("c")]);
    cluster.machine(
        "d-down",
        &[EIGHT_GPUS, &pool("d"), "taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]"],
    );
    cluster.namespace("ml", "", "");
    cluster.running("ml", "a-full", pod("eight", &[&app(&["resources: {limits: {nvidia.com/gpu: 8}}"])]));
    cluster.running("ml", "c-full", pod("one", &[&app(&[ONE_GPU])]));

    let run = probe("-o json");
    let report = run.json();
    let tried: Value = items(&report["pods"]).iter().map(|pod| json!([pod["node"], pod["request"]])).collect();
    let expected = "[[a-free, null], [a-free, nvidia.com/gpu], [b-amd, null], [b-amd, amd.com/gpu], [c-full, null]]";
    assert_eq!((run.status, tried, each(&report["pods"], "outcome")), (2, yaml(expected), vec!["not-run"; 5]));
    let gaps: Value =
        items(&report["notSeen"]).iter().map(|gap| json!([gap["objects"], gap["mayHideFindings"]])).collect();
    assert_eq!(gaps, yaml("[[[a-free, b-amd, c-full], true], [[c], false], [[d], true]]"));
    assert_eq!(cluster.get(&pods("default")).ok()["items"], json!([]));

    // A user who could not remove the pods makes none, and one who may not create them hears why.
    let tenant = format!("--as {TENANT}");
    let grant = |name: &str, rights: &str| {
        cluster.run(&format!("kubectl create clusterrole {name} {rights}"), "").succeeded();
        cluster
            .run(&format!("kubectl create clusterrolebinding {name} --clusterrole {name} --user {TENANT}"), "")
            .succeeded();
    };
    grant("read", "--verb get,list --resource nodes,pods");
    eventually(true, || probe(&tenant).stderr.contains("needs to create, get and delete pods"));
    grant("delete", "--verb delete --resource pods");
    eventually(true, || probe(&tenant).stdout.contains(r#"cannot create resource "pods""#));
    assert_eq!(probe(&tenant).status, 2);
}
