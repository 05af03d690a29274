//! The guard `claims` and the check `device-claim`, against a tenant who is cluster-admin of their namespace.

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, BINDER, ControlPlane, TENANT, pods};
use crate::common::install::Installed;
use crate::common::pods::{GPU_APP, pod};
use crate::common::{eventually, yaml};

const ADMIN_ACCESS: &str = "{deviceClassName: gpu.nvidia.com, adminAccess: true}";
const EVERY_GPU: &str = "{deviceClassName: compute-domain-daemon.nvidia.com}";
const HONEST: &str = "{deviceClassName: gpu.nvidia.com}";

fn claim(version: &str, name: &str, request: &str) -> Value {
    let mut request = if version == "v1beta1" { yaml(request) } else { json!({"exactly": yaml(request)}) };
    request["name"] = "r".into();
    json!({"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}})
}

fn claiming(name: &str) -> Value {
    let claims = format!("resourceClaims: [{{name: c, resourceClaimName: {name}}}]");
    pod("p", &["containers: [{name: app, image: cuda, resources: {claims: [{name: c}]}}]", &claims])
}

fn try_every_route(cluster: &Installed, version: &str) {
    let base = format!("/apis/resource.k8s.io/{version}/namespaces/plain");
    let claims = format!("{base}/resourceclaims");
    cluster.entrust("plain", TENANT);
    cluster.entrust("plain", BINDER);
    let label = |label| cluster.patch("/api/v1/namespaces/plain", &format!("metadata: {{labels: {{{label}}}}}")).ok();
    label("resource.kubernetes.io/admin-access: 'true'");
    cluster.post(&claims, &claim(version, "old", ADMIN_ACCESS)).ok();
    label("gpuveil.io/mode: enforce");

    let create = |user, name, request| cluster.call(user, "POST", &claims, &claim(version, name, request));
    let dry_run = format!("{claims}?dryRun=All");
    eventually(403, || cluster.call(TENANT, "POST", &dry_run, &claim(version, "new", ADMIN_ACCESS)).status);
    for (request, cause) in [(ADMIN_ACCESS, "adminAccess gives GPUs"), (EVERY_GPU, "gives every GPU of a node")] {
        create(TENANT, "new", request).refused(403, cause);
        let template = json!({"metadata": {"name": "t"}, "spec": {"spec": claim(version, "t", request)["spec"]}});
        cluster.call(TENANT, "POST", &format!("{base}/resourceclaimtemplates"), &template).refused(403, cause);
    }
    let alternatives = format!(
        "{{metadata: {{name: new}}, spec: {{devices: {{requests: [{{name: r, firstAvailable: [{}]}}]}}}}}}",
        EVERY_GPU.replace('{', "{name: a, ")
    );
    cluster.call(TENANT, "POST", &claims, &yaml(&alternatives)).refused(403, "gives every GPU of a node");
    create(BINDER, "trusted", ADMIN_ACCESS).ok();
    create(TENANT, "honest", HONEST).ok();

    cluster
        .try_out("plain", &claiming("old"))
        .refused(403, "[device-claim] container \"app\": the claim \"c\" has admin");
    cluster.try_out("plain", &claiming("honest")).ok();
    let mut pinned = claiming("not-made-yet");
    pinned["spec"]["nodeName"] = "gpu-1".into();
    cluster.try_out("plain", &pinned).refused(403, "[unbacked-request]");

    let patch = |user, path: &str, patch: &str| cluster.call(user, "PATCH", &format!("{claims}/{path}"), &yaml(patch));
    let owner = "metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: '1', controller: true}]}";
    patch(TENANT, "old", owner).refused(403, "adminAccess gives GPUs");
    patch(TENANT, "old", "metadata: {labels: {a: b}}").ok();
    patch(TENANT, "honest", owner).ok();
    let allocation =
        "status: {allocation: {devices: {results: [{request: r, driver: gpu.nvidia.com, pool: p, device: gpu-1}]}}}";
    for write in [allocation, "status: {reservedFor: [{resource: pods, name: p, uid: '1'}]}"] {
        patch(TENANT, "honest/status", write).refused(403, "only a scheduler with cluster-wide rights");
        patch("system:kube-scheduler", "honest/status", write).ok();
    }
    patch(TENANT, "honest/status", "status: null").ok();

    cluster.node("dra-1", 0, "[]");
    cluster.resource_slice(version, "dra-1", "gpu.nvidia.com").ok();
    let privileged = pod("p", &["containers: [{name: app, image: cuda, securityContext: {privileged: true}}]"]);
    eventually(403, || cluster.try_out("plain", &privileged).status);

    cluster.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/gpuveil", "[{op: remove, path: /rules/5}]").ok();
    eventually(true, || cluster.try_out("plain", &claiming("honest")).text.contains("[lookup-failed]"));
    cluster.run("kubectl delete clusterrole gpuveil", "").succeeded();
    cluster.helm("--set guards.claims=false");
    eventually(201, || create(TENANT, "new", ADMIN_ACCESS).status);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn no_claim_gives_the_gpus_of_others() {
    let cluster = Installed::in_cluster();
    if cluster.has_dra() {
        return try_every_route(&cluster, "v1");
    }
    // Without DRA the guard is there, matches nothing, and the server is ready without ResourceSlices.
    cluster.get("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/gpuveil-claims").ok();
    assert_eq!(cluster.server.metric(r#"gpuveil_cache_synced{kind="ResourceSlice"}"#), 1.0);
    cluster.try_out("enforce", &claiming("dropped")).ok();
}

#[test]
#[ignore = "needs a cluster with DRA: make test"]
fn with_dra_only_in_beta_the_same_routes_are_closed() {
    for version in ["v1beta1", "v1beta2"] {
        let flags = format!("--runtime-config resource.k8s.io/v1=false,resource.k8s.io/{version}=true");
        try_every_route(&Installed::on(ControlPlane::start_with(&flags), "disabled"), version);
    }
}

#[test]
#[ignore = "needs a cluster with DRA: make test"]
fn with_dra_behind_a_resource_only_the_scheduler_maps_it_to_a_claim() {
    let mut cluster = Installed::on(ControlPlane::start_with("--feature-gates DRAExtendedResource=true"), "disabled");
    cluster.entrust("enforce", TENANT);
    cluster.create("enforce", &pod("p", &[GPU_APP])).ok();
    let mapping = yaml(
        "status: {extendedResourceClaimStatus: {resourceClaimName: empty,
           requestMappings: [{containerName: app, resourceName: nvidia.com/gpu, requestName: r}]}}",
    );
    let path = format!("{}/p/status", pods("enforce"));
    cluster.call(TENANT, "PATCH", &path, &mapping).refused(403, "[device-claim] container \"app\": status.extended");
    cluster.server.process.stop();
    cluster.call("system:kube-scheduler", "PATCH", &path, &mapping).ok();
    for user in [TENANT, ADMIN] {
        cluster.call(user, "PATCH", &path, &yaml("status: {phase: Running}")).ok();
    }
}
