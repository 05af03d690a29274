//! A tenant who is cluster-admin of their own namespace cannot opt out.

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, BINDER, TENANT, pods};
use crate::common::http::Reply;
use crate::common::install::{GPU_TAINT, Installed};
use crate::common::pods::{CPU_APP, GPU_APP, NVD, TOLERATING, hidden, pod, taking, variables};
use crate::common::{assert_contains, eventually, yaml};

const NAMESPACE: &str = "/api/v1/namespaces/enforce";

fn with_tenant() -> Installed {
    let cluster = Installed::in_cluster();
    cluster.entrust("enforce", TENANT);
    cluster
}

fn patch(cluster: &Installed, path: &str, patch: &str) -> Reply {
    cluster.call(TENANT, "PATCH", path, &yaml(patch))
}

#[test]
#[ignore = "needs a cluster: make test"]
fn not_by_the_namespaces_labels() {
    let mut cluster = with_tenant();
    // The guard does not need the server.
    cluster.server.process.stop();
    let label = |subresource: &str, labels: &str| {
        patch(&cluster, &format!("{NAMESPACE}{subresource}?dryRun=All"), &format!("metadata: {{labels: {labels}}}"))
    };
    eventually(403, || label("", "{gpuveil.io/mode: audit}").status);
    for subresource in ["", "/status"] {
        for labels in ["{gpuveil.io/mode: audit}", "{gpuveil.io/mode: disabled}", "{gpuveil.io/mode: null}"] {
            label(subresource, labels).refused(403, "loosening gpuveil.io/mode needs the verb assign");
        }
        label(subresource, "{gpuveil.io/mode: Enforce}")
            .refused(422, "gpuveil.io/mode must be enforce, audit or disabled");
        label(subresource, "{gpuveil.io/policy: shared-gpu}")
            .refused(403, "needs the verb assign on gpupolicies/shared-gpu");
        let renamed = label(subresource, "{kubernetes.io/metadata.name: kube-system, team: a}").ok();
        assert_eq!(renamed["metadata"]["labels"]["kubernetes.io/metadata.name"], "enforce");
    }
    let finalize = |edit: &str| {
        let namespace = crate::common::patched(&cluster.get(NAMESPACE).ok(), &yaml(edit));
        cluster.call(TENANT, "PUT", &format!("{NAMESPACE}/finalize"), &namespace)
    };
    finalize("[{op: remove, path: /metadata/labels}]").refused(403, "loosening gpuveil.io/mode");
    finalize("[{op: remove, path: /spec/finalizers}]").refused(403, "removing the finalizer");
    cluster
        .patch(NAMESPACE, "metadata: {labels: {gpuveil.io/policy: Team_A}}")
        .refused(422, "must be the name of a GpuPolicy");

    cluster.entrust("audit", TENANT);
    patch(&cluster, "/api/v1/namespaces/audit", "metadata: {labels: {gpuveil.io/mode: enforce}}").ok();
    cluster.run("kubectl create clusterrolebinding assign --clusterrole gpuveil-assign --user tenant", "").succeeded();
    eventually(200, || label("", "{gpuveil.io/mode: disabled, gpuveil.io/policy: shared-gpu}").status);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn not_by_anything_written_in_a_pod() {
    let cluster = with_tenant();
    cluster.node("gpu-1", 4, GPU_TAINT);
    let create = |fields: &[&str]| {
        let mut claimant = pod("p", fields);
        claimant["metadata"] = yaml(
            "{name: p, labels: {gpuveil.io/mode: disabled, gpuveil.io/policy: shared-gpu},
              annotations: {gpuveil.io/changes: hide-gpus, gpu-fraction: '0.5'},
              ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: '1', controller: true}]}",
        );
        cluster.call(TENANT, "POST", &pods("enforce"), &claimant)
    };
    cluster.node("cpu-1", 0, "[]");
    eventually(403, || cluster.try_out("enforce", &pod("p", &[CPU_APP, "nodeName: gpu-1"])).status);
    create(&[CPU_APP, TOLERATING, "nodeName: gpu-1"]).refused(403, "[stray-toleration]");
    let mut mirror = pod("mirror", &[CPU_APP, "nodeName: gpu-1"]);
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "x"});
    cluster.call(TENANT, "POST", &pods("enforce"), &mirror).refused(403, "[pinned-to-gpu-node]");
    create(&[GPU_APP, "nodeName: cpu-1"]).refused(403, "[unbacked-request]");
    assert_eq!(variables(&create(&[CPU_APP, "nodeName: cpu-1"]).ok()["spec"], "app"), hidden());

    let path = format!("{}/p", pods("enforce"));
    patch(&cluster, &path, "[{op: add, path: /spec/tolerations/-, value: {key: nvidia.com/gpu, operator: Exists}}]")
        .refused(403, "[stray-toleration]");
    let keys = ["cdi.k8s.io/x", "nvidia.cdi.k8s.io", "nvidia.cdi.k8s.io/pod", "nvidia.com/container.app.gpus.devices"];
    for (subresource, key) in ["", "/status"].into_iter().flat_map(|subresource| keys.map(|key| (subresource, key))) {
        patch(
            &cluster,
            &format!("{path}{subresource}"),
            &format!("metadata: {{annotations: {{{key}: /dev/nvidia0}}}}"),
        )
        .refused(403, "[device-annotation]");
    }
    let mut padded: Value = (0..1500).map(|number| (format!("a{number}"), "")).collect();
    padded["cdi.k8s.io/x"] = "x".into();
    cluster
        .call(TENANT, "PATCH", &path, &json!({"metadata": {"annotations": padded}}))
        .refused(403, "[device-annotation]");
    let smuggling = "{metadata: {annotations: {cdi.k8s.io/x: x}}, spec: {ephemeralContainers: [{name: d, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]}}";
    let debugged = patch(&cluster, &format!("{path}/ephemeralcontainers"), smuggling).ok();
    assert_eq!(
        (variables(&debugged["spec"], "d"), &debugged["metadata"]["annotations"]["cdi.k8s.io/x"]),
        (hidden(), &Value::Null)
    );

    cluster.entrust("enforce", BINDER);
    cluster
        .call(BINDER, "PATCH", &path, &yaml("metadata: {annotations: {nvidia.com/container.app.gpus.devices: GPU-1}}"))
        .ok();
    patch(&cluster, &path, "[{op: replace, path: /spec/containers/0/image, value: other}]").ok();
}

#[test]
#[ignore = "needs a cluster: make test"]
fn not_by_editing_any_annotation_that_the_rules_read() {
    let cluster = with_tenant();
    let mut fraction = pod("p", &[CPU_APP, "schedulerName: kai-scheduler"]);
    fraction["metadata"]["annotations"] = json!({"gpu-fraction": "0.5"});
    cluster.create("enforce", &fraction).ok();
    let keys = gpuveil::guarded_annotations().map(|pattern| match pattern.strip_suffix('*') {
        Some(domain) if !domain.ends_with('/') => format!("{domain}/container.app"),
        _ => pattern.replace('*', "app"),
    });
    let edits = keys.map(|key| json!({key: "/dev/nvidia0"})).chain([json!({"gpu-fraction": null}), Value::Null]);
    for edit in edits {
        for subresource in ["", "/status"] {
            let path = format!("{}/p{subresource}", pods("enforce"));
            cluster
                .call(TENANT, "PATCH", &path, &json!({"metadata": {"annotations": edit}}))
                .refused(403, "[device-annotation]");
        }
    }
    patch(&cluster, &format!("{}/p", pods("enforce")), "metadata: {annotations: {team: a}}").ok();
}

#[test]
#[ignore = "needs a cluster: make test"]
fn not_through_env_from() {
    let cluster = with_tenant();
    let write = |user, namespace, resource, field: &str, value: &str| {
        let path = format!("/api/v1/namespaces/{namespace}/{resource}");
        cluster.call(user, "POST", &path, &json!({"metadata": {"generateName": "c"}, field: {NVD: value}}))
    };
    eventually(403, || write(TENANT, "enforce", "configmaps", "data", "all").status);
    eventually(1, || write(ADMIN, "audit", "configmaps", "data", "all").warnings.len());
    for (resource, field, value) in [
        ("configmaps", "data", ""),
        ("configmaps", "data", "dm9pZA=="),
        ("configmaps", "binaryData", "YWxs"),
        ("secrets", "stringData", "all"),
        ("secrets", "data", "void"),
    ] {
        write(TENANT, "enforce", resource, field, value)
            .refused(403, "would override a GPU allocation through envFrom");
        let audited = write(ADMIN, "audit", resource, field, value);
        assert_eq!((audited.status, audited.warnings.len()), (201, 1));
        assert_eq!(write(ADMIN, "plain", resource, field, value).warnings, [""; 0]);
    }
    for (resource, field) in [("configmaps", "data"), ("secrets", "stringData")] {
        let name = write(TENANT, "enforce", resource, field, "void").ok()["metadata"]["name"].take();
        let path = format!("{NAMESPACE}/{resource}/{}", name.as_str().unwrap());
        patch(&cluster, &path, &format!("{field}: {{{NVD}: all}}")).refused(403, "through envFrom");
    }

    let run_ai = |value| json!({"metadata": {"generateName": "c"}, "data": {"RUNAI-VISIBLE-DEVICES": value}});
    let config_maps = format!("{NAMESPACE}/configmaps");
    cluster.call(TENANT, "POST", &config_maps, &run_ai("all")).refused(403, "the key RUNAI-VISIBLE-DEVICES would");
    cluster.call(TENANT, "POST", &config_maps, &run_ai("")).ok();

    cluster.entrust("enforce", BINDER);
    cluster.call(BINDER, "POST", &config_maps, &run_ai("GPU-1")).ok();
    let name = write(BINDER, "enforce", "configmaps", "data", "GPU-1").ok()["metadata"]["name"].take();
    let path = format!("{NAMESPACE}/configmaps/{}", name.as_str().unwrap());
    patch(&cluster, &path, "data: {OTHER: kept}").ok();
    for source in [format!("{{configMapRef: {{name: {name}}}}}"), "{prefix: NVIDIA_, secretRef: {name: s}}".into()] {
        cluster.call(TENANT, "POST", &pods("enforce"), &taking(&source)).refused(403, "[env-from-override]");
    }
    let reference = format!("env: [{{name: {NVD}, valueFrom: {{configMapKeyRef: {{name: {name}, key: {NVD}}}}}}}]");
    let mut fraction = pod("p", &[&format!("containers: [{{name: app, image: cuda, {reference}}}]")]);
    fraction["spec"]["schedulerName"] = "kai-scheduler".into();
    fraction["metadata"]["annotations"] = json!({"gpu-fraction": "0.5"});
    cluster.try_out("enforce", &fraction).refused(403, "already names GPUs");
    patch(&cluster, &path, "data: null").ok();
    cluster.try_out("enforce", &fraction).ok();

    cluster.helm("--set guards.envKey=false --set guards.namespaceLabels=false");
    eventually(201, || write(TENANT, "enforce", "configmaps", "data", "all").status);
    eventually(200, || patch(&cluster, NAMESPACE, "metadata: {labels: {gpuveil.io/mode: audit}}").status);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn not_by_binding_a_pod_to_a_node() {
    let cluster = with_tenant();
    cluster.node("gpu-1", 4, GPU_TAINT);
    for namespace in ["enforce", "audit"] {
        cluster.create(namespace, &pod("p", &[&GPU_APP.replace("nvidia.com/gpu", "nvidia.com/mig-1g.5gb")])).ok();
    }
    let binding = yaml(
        "{apiVersion: v1, kind: Binding, metadata: {name: p, annotations: {cdi.k8s.io/x: x}}, target: {name: gpu-1}}",
    );
    let bind = |user, namespace, route| {
        cluster.call(user, "POST", &format!("/api/v1/namespaces/{namespace}/{route}"), &binding)
    };
    let (dry, legacy) = ("pods/p/binding?dryRun=All", "bindings");
    eventually(403, || bind(TENANT, "enforce", dry).status);
    for route in ["pods/p/binding", legacy] {
        bind(TENANT, "enforce", route).refused(403, "only a scheduler with cluster-wide rights may bind pods here");
    }
    cluster.entrust("audit", TENANT);
    eventually(1, || bind(TENANT, "audit", dry).warnings.len());
    let audited = bind(TENANT, "audit", dry);
    assert_eq!(audited.status, 201);
    assert_contains(&audited.warnings.concat(), "only a scheduler");
    cluster.entrust("enforce", BINDER);
    for scheduler in ["system:kube-scheduler", ADMIN, BINDER] {
        bind(scheduler, "enforce", dry).ok();
    }

    // Without the guard the route is open: the pod lands on a node that lacks its resource.
    cluster.helm("--set guards.bindings=false");
    eventually(201, || bind(TENANT, "enforce", legacy).status);
    let bound = cluster.get(&format!("{}/p", pods("enforce"))).ok();
    assert_eq!([&bound["spec"]["nodeName"], &bound["metadata"]["annotations"]["cdi.k8s.io/x"]], ["gpu-1", "x"]);
}
