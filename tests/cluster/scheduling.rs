//! With the real scheduler and controller manager, over nodes that have no kubelet.

use serde_json::{Value, json};

use crate::common::control_plane::pods;
use crate::common::install::{GPU_TAINT, Installed};
use crate::common::pods::{CPU_APP, GPU_APP, TOLERATING, hidden, pod, untouched, variables, workload};
use crate::common::{assert_contains, eventually, items};

/// The pod's node, or that the scheduler has tried and found none.
fn placement(cluster: &Installed, namespace: &str, name: &str) -> Value {
    let pod = cluster.get(&format!("{}/{name}", pods(namespace))).ok();
    pod["spec"].get("nodeName").unwrap_or(&pod["status"]["conditions"][0]["reason"]).clone()
}

#[test]
#[ignore = "needs a cluster: make test"]
fn gpu_pods_reach_a_tainted_gpu_node_and_cpu_pods_do_not() {
    let mut cluster = Installed::in_cluster();
    cluster.node("gpu-1", 8, GPU_TAINT);
    cluster.plane.start_controllers();
    let present = "tolerations: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]";
    let cases = [
        ("enforce", pod("bare", &[GPU_APP]), "gpu-1"),
        ("enforce", pod("present", &[GPU_APP, present]), "gpu-1"),
        ("enforce", pod("cpu", &[CPU_APP]), "Unschedulable"),
        ("plain", pod("bare", &[GPU_APP]), "Unschedulable"),
        ("audit", pod("present", &[GPU_APP, present]), "Unschedulable"),
    ];
    for (namespace, pod, expected) in cases {
        cluster.create(namespace, &pod).ok();
        eventually(expected, || placement(&cluster, namespace, pod["metadata"]["name"].as_str().unwrap()));
    }

    // Scheduling never waits for gpuveil.
    cluster.create("enforce", &pod("gated", &[GPU_APP, "schedulingGates: [{name: example.com/quota}]"])).ok();
    cluster.server.process.stop();
    cluster.patch(&format!("{}/gated", pods("enforce")), "spec: {schedulingGates: null}").ok();
    eventually("gpu-1", || placement(&cluster, "enforce", "gated"));
    // Nor does the deletion of a namespace.
    cluster.namespace("doomed", "enforce", "");
    cluster.run("kubectl delete namespace doomed --timeout 90s", "").succeeded();
}

#[test]
#[ignore = "needs a cluster: make test"]
fn the_pods_of_workloads_are_handled_and_their_templates_untouched() {
    let mut cluster = Installed::in_cluster();
    cluster.node("gpu-1", 8, GPU_TAINT);
    cluster.node("cpu-1", 0, "[]");
    cluster.plane.start_controllers();
    let with_sidecar = GPU_APP.replace("}]", "}, {name: logs, image: cuda}]");
    let workloads = [
        ("deployments", workload("Deployment", &pod("train", &[&with_sidecar]))),
        ("deployments", workload("Deployment", &pod("stray", &[CPU_APP, TOLERATING]))),
        ("daemonsets", workload("DaemonSet", &pod("agent", &[CPU_APP, TOLERATING]))),
    ];
    for (resource, object) in &workloads {
        let create = |namespace| cluster.post(&format!("/apis/apps/v1/namespaces/{namespace}/{resource}"), object).ok();
        assert_eq!(create("enforce")["spec"], create("plain")["spec"]);
    }
    let nodes_of = |app| {
        let mut nodes: Vec<_> = cluster
            .list_pods("enforce", app)
            .iter()
            .filter_map(|pod| Some(pod["spec"]["nodeName"].as_str()?.to_owned()))
            .collect();
        nodes.sort();
        nodes
    };

    eventually(["gpu-1"], || nodes_of("train"));
    let spec = &cluster.list_pods("enforce", "train")[0]["spec"];
    assert_eq!(
        (variables(spec, "app"), variables(spec, "logs"), &spec["runtimeClassName"]),
        (untouched(), hidden(), &json!("nvidia"))
    );

    eventually(["cpu-1", "gpu-1"], || nodes_of("agent"));
    assert!(cluster.list_pods("enforce", "agent").iter().all(|pod| variables(&pod["spec"], "app") == hidden()));

    let stray = || cluster.get("/apis/apps/v1/namespaces/enforce/deployments/stray").text;
    eventually(true, || stray().contains("ReplicaFailure"));
    assert_contains(&stray(), "[stray-toleration]");
    assert_eq!(cluster.list_pods("enforce", "stray").len(), 0);

    let replica_sets = cluster.get("/apis/apps/v1/namespaces/enforce/replicasets").ok();
    assert_eq!(items(&replica_sets["items"]).len(), 2);
    assert!(!replica_sets["items"].to_string().contains("VISIBLE_DEVICES"));
    assert_eq!(
        cluster.server.metric(r#"gpuveil_reviews_total{path="/audit""#),
        3.0,
        "what controllers write is not reviewed again"
    );
}
