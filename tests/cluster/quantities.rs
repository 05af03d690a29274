//! Our reading of quantities against that of the real API server and scheduler.

use serde_json::{Value, json};

use crate::common::control_plane::{ControlPlane, TENANT, pods};
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, NVD, containers, pod, policy, values};
use crate::common::quantities::quantity;
use crate::common::{eventually, items, yaml};

#[test]
#[ignore = "needs a cluster: make test"]
fn scheduling_a_pod_onto_a_node_without_gpus_leaves_no_container_without_void() {
    let mut cluster = Installed::in_cluster();
    cluster.apply(policy("default", &yaml("{actions: {invalid-request: Ignore}, setCudaVisibleDevices: false}")));
    eventually(json!([["void"], []]), || cluster.cpu_variables("enforce"));
    cluster.node("cpu-1", 0, "[]");
    cluster.plane.start_controllers();

    let mut random = fastrand::Rng::with_seed(10);
    for number in 0..150 {
        // One pod's overflow would otherwise upset the node's sums for the next.
        let resource = format!("nvidia.com/mig-{number}");
        let list = (0..random.usize(1..=2)).map(|index| {
            let limits = json!({&resource: quantity(&mut random).text});
            json!({"name": format!("c{index}"), "image": "cuda", "resources": {"limits": limits}})
        });
        let mut generated = pod(&format!("p{number}"), &[CPU_APP]);
        generated["spec"]["containers"] = list.collect();
        let reply = cluster.create("enforce", &generated);
        assert!(reply.is_ok() || reply.status == 422, "{reply:?}");
    }
    let stored = || items(&cluster.get(&pods("enforce")).ok()["items"]).to_vec();
    eventually(true, || stored().iter().all(|pod| pod["status"]["conditions"].is_array()));

    // The node has no GPU, so the scheduler took the requests of each pod that it bound for none.
    let (bound, waiting): (Vec<_>, Vec<_>) = stored().into_iter().partition(|pod| pod["spec"]["nodeName"].is_string());
    let is_hidden = |pod: &Value| containers(&pod["spec"]).all(|container| values(container, NVD) == ["void"]);
    for pod in &bound {
        assert!(is_hidden(pod), "{}", pod["spec"]["containers"]);
    }
    let honoured = waiting.iter().filter(|pod| !is_hidden(pod)).count();
    assert!(bound.len() > 10 && honoured > 40, "{} bound, {honoured} honoured", bound.len());
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_tenant_cannot_upset_a_nodes_sums_through_a_pods_status() {
    // Kubernetes 1.30 keeps these fields only behind this gate.
    let mut cluster =
        Installed::on(ControlPlane::start_with("--feature-gates InPlacePodVerticalScaling=true"), "disabled");
    cluster.entrust("enforce", TENANT);
    cluster.create("enforce", &pod("p", &[CPU_APP])).ok();
    let write = |cluster: &Installed, user, list: &str, field: &str, count: &str| {
        let status = format!("status: {{{list}: [{{name: app, {}}}]}}", field.replace("COUNT", count));
        cluster.call(user, "PATCH", &format!("{}/p/status?dryRun=All", pods("enforce")), &yaml(&status))
    };
    let fields = ["resources: {requests: {nvidia.com/gpu: 'COUNT'}}", "allocatedResources: {nvidia.com/gpu: 'COUNT'}"];
    for (list, field) in ["containerStatuses", "initContainerStatuses"].into_iter().zip(fields) {
        for count in ["18446744073709551000", "-5"] {
            write(&cluster, TENANT, list, field, count)
                .refused(403, "[invalid-request] container \"app\": in the status");
        }
        write(&cluster, TENANT, list, field, "1").ok();
    }
    cluster.server.process.stop();
    write(&cluster, "system:kube-scheduler", "containerStatuses", fields[0], "1").ok();
}
