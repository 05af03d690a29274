//! What the server reads in the path of a request, and what it has no right to.

use serde_json::json;

use crate::common::install::{GPU_TAINT, Installed};
use crate::common::pods::{AMD, CPU_APP, GPU_APP, hidden, pod, taking, values, variables};
use crate::common::{eventually, items, yaml};

#[test]
#[ignore = "needs a cluster: make test"]
fn config_maps_and_nodes_are_read_and_a_failed_read_denies() {
    let cluster = Installed::in_cluster();
    // Written before the namespace opts in, so no guard saw it.
    cluster.run("kubectl -n plain create configmap old --from-literal NVIDIA_VISIBLE_DEVICES=all", "").succeeded();
    cluster.run("kubectl -n plain create configmap harmless --from-literal A=b", "").succeeded();
    cluster.patch("/api/v1/namespaces/plain", "metadata: {labels: {gpuveil.io/mode: enforce}}").ok();
    eventually(true, || {
        cluster.try_out("plain", &taking("{configMapRef: {name: old}}")).text.contains("[env-from-override]")
    });
    for source in ["{configMapRef: {name: harmless}}", "{configMapRef: {name: absent}}", "{secretRef: {name: any}}"] {
        eventually(201, || cluster.try_out("plain", &taking(source)).status);
    }
    let many: Vec<_> = (0..300).map(|number| format!("{{configMapRef: {{name: c{number}}}}}")).collect();
    cluster.try_out("plain", &taking(&many.join(", "))).refused(403, "[lookup-failed]");

    cluster.node("gpu-1", 4, GPU_TAINT);
    eventually(true, || {
        cluster.try_out("plain", &pod("p", &[CPU_APP, "nodeName: gpu-1"])).text.contains("[pinned-to-gpu-node]")
    });
    cluster.try_out("plain", &pod("p", &[GPU_APP, "nodeName: gpu-1"])).ok();
    cluster.try_out("plain", &pod("p", &[GPU_APP, "nodeName: gpu-9"])).refused(
        403,
        "[lookup-failed] container \"app\": nodeName picks the node \"gpu-9\", which does not exist. \
         Correct or remove nodeName, or try again once the node has joined.",
    );
    cluster.run("kubectl delete node gpu-1", "").succeeded();
    eventually(403, || cluster.try_out("plain", &pod("p", &[GPU_APP, "nodeName: gpu-1"])).status);

    let may = |what: &str| {
        cluster
            .run(&format!("kubectl auth can-i -A --as system:serviceaccount:gpuveil-system:gpuveil {what}"), "")
            .stdout
    };
    assert_eq!(
        ["get secrets", "list pods", "get pods", "list configmaps", "update gpupolicies", "get configmaps"]
            .map(may)
            .concat(),
        "no\nno\nno\nno\nno\nyes\n"
    );
    cluster.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/gpuveil", "[{op: remove, path: /rules/4}]").ok();
    let harmless = taking("{configMapRef: {name: harmless}}");
    eventually(403, || cluster.try_out("plain", &harmless).status);
    cluster.try_out("plain", &harmless).refused(
        403,
        "[lookup-failed] container \"app\": the ConfigMap \"harmless\" in envFrom could not be read to check it. Try again",
    );
    cluster.try_out("audit", &harmless).ok();
}

#[test]
#[ignore = "needs a cluster: make test"]
fn dra_claims_resolve_to_their_device_class_or_are_dropped_where_dra_is_off() {
    let cluster = Installed::in_cluster();
    let claiming = |field, name| {
        let container = "containers: [{name: app, image: cuda, resources: {claims: [{name: c}]}}]";
        cluster
            .try_out("enforce", &pod("p", &[container, &format!("resourceClaims: [{{name: c, {field}: '{name}'}}]")]))
    };
    if !cluster.has_dra() {
        let spec = &claiming("resourceClaimName", "nvidia").ok()["spec"];
        return assert_eq!((variables(spec, "app"), items(&spec["tolerations"]).len()), (hidden(), 2));
    }
    let devices = |class| json!({"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": class}}]}});
    for (name, class) in [("nvidia", "gpu.nvidia.com"), ("amd", "gpu.amd.com"), ("nic", "mrdma.google.com")] {
        let path = "/apis/resource.k8s.io/v1/namespaces/enforce";
        cluster
            .post(&format!("{path}/resourceclaims"), &json!({"metadata": {"name": name}, "spec": devices(class)}))
            .ok();
        cluster
            .post(
                &format!("{path}/resourceclaimtemplates"),
                &json!({"metadata": {"name": name}, "spec": {"spec": devices(class)}}),
            )
            .ok();
    }
    for field in ["resourceClaimName", "resourceClaimTemplateName"] {
        for (name, tolerated) in
            [("nvidia", "[nvidia.com/gpu]"), ("amd", "[amd.com/gpu]"), ("nic", "[]"), ("absent", "[nvidia.com/gpu]")]
        {
            let spec = &claiming(field, name).ok()["spec"];
            let added: Vec<_> = items(&spec["tolerations"])[2..].iter().map(|toleration| &toleration["key"]).collect();
            assert_eq!(
                (json!(added), variables(spec, "app")),
                (yaml(tolerated), json!([["void"], []])),
                "{field}: {name}"
            );
        }
    }
    let lookups = cluster.server.metric(r#"gpuveil_lookups_total{kind="ResourceClaim"#);
    assert_eq!(claiming("resourceClaimName", "../../../../../api/v1/nodes").status, 422);
    assert_eq!(
        cluster.server.metric(r#"gpuveil_lookups_total{kind="ResourceClaim"#),
        lookups,
        "a name that is a path is not looked up"
    );
}

#[test]
#[ignore = "needs a cluster: make test"]
fn the_server_learns_of_gpu_nodes_from_labels_and_resource_slices() {
    let cluster = Installed::in_cluster();
    let privileged = pod("p", &["containers: [{name: app, image: cuda, securityContext: {privileged: true}}]"]);
    let status = || cluster.try_out("enforce", &privileged).status;
    let amd_variable = || {
        let admitted = cluster.try_out("enforce", &pod("p", &[CPU_APP])).ok();
        values(&admitted["spec"]["containers"][0], AMD).concat()
    };
    cluster.node("n", 0, "[]");
    eventually(1.0, || cluster.server.metric(r#"gpuveil_cache_objects{kind="Node"}"#));
    assert_eq!((status(), &*amd_variable()), (201, ""));
    cluster.patch("/api/v1/nodes/n", "metadata: {labels: {nvidia.com/gpu.present: 'true'}}").ok();
    eventually(403, status);
    cluster.patch("/api/v1/nodes/n", "metadata: {labels: null}").ok();
    eventually(201, status);
    if cluster.has_dra() {
        cluster.resource_slice("v1", "n", "gpu.amd.com").ok();
        eventually(403, status);
        assert_eq!(amd_variable(), "void");
        cluster.run("kubectl delete resourceslice n", "").succeeded();
        eventually(201, status);
    }
}
