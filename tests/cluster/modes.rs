//! Which namespaces are reached, and how.

use serde_json::json;

use crate::common::control_plane::ControlPlane;
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, TOLERATING, hidden, pod, untouched, workload};
use crate::common::{assert_contains, eventually};

/// The mode that a namespace's pods and workloads really meet.
pub fn observed_mode(cluster: &ControlPlane, namespace: &str) -> &'static str {
    let stray = pod("probe", &[CPU_APP, TOLERATING]);
    let strayed = cluster.try_out(namespace, &stray);
    let template = cluster
        .post(&format!("/apis/apps/v1/namespaces/{namespace}/deployments?dryRun=All"), &workload("Deployment", &stray));
    let env = cluster.cpu_variables(namespace);
    match (strayed.status, strayed.warnings.len(), template.warnings.len()) {
        (403, 0, 1) if env == hidden() => "enforce",
        (201, 2, 2) if env == untouched() => "audit",
        (201, 0, 0) if env == untouched() => "disabled",
        _ => "mixed",
    }
}

/// The mode that a namespace's ConfigMaps meet. The other guards are bound to namespaces in the same way.
fn mode_of_guards(cluster: &ControlPlane, namespace: &str) -> &'static str {
    let config_map = json!({"metadata": {"name": "probe"}, "data": {"NVIDIA_VISIBLE_DEVICES": "all"}});
    let reply = cluster.post(&format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All"), &config_map);
    match (reply.status, reply.warnings.len()) {
        (403, 0) => "enforce",
        (201, 1) => "audit",
        (201, 0) => "disabled",
        _ => "mixed",
    }
}

fn unlabelled_namespaces_get(default_mode: &'static str) -> Installed {
    let plane = ControlPlane::start();
    // Older than the guard that would refuse it.
    plane.namespace("typo", "enforced", "");
    let cluster = Installed::on(plane, default_mode);
    cluster.namespace("disabled", "disabled", "");
    cluster.namespace("gpu-operator", "enforce", "");
    for (namespace, expected) in [
        ("enforce", "enforce"),
        ("audit", "audit"),
        ("disabled", "disabled"),
        ("plain", default_mode),
        ("typo", default_mode),
        ("gpu-operator", "disabled"),
        ("kube-system", "disabled"),
        ("gpuveil-system", "disabled"),
    ] {
        eventually(expected, || observed_mode(&cluster, namespace));
        eventually(expected, || mode_of_guards(&cluster, namespace));
    }
    let lookups = cluster.server.metric("gpuveil_lookups_total");
    for namespace in ["enforce", "audit", "plain"] {
        observed_mode(&cluster, namespace);
    }
    assert_eq!(
        cluster.server.metric("gpuveil_lookups_total"),
        lookups,
        "an ordinary pod costs no call to the API server"
    );
    cluster
}

#[test]
#[ignore = "needs a cluster: make test"]
fn by_default_unlabelled_namespaces_are_left_alone() {
    let cluster = unlabelled_namespaces_get("disabled");
    for mode in ["audit", "enforce", "disabled"] {
        cluster.run(&format!("kubectl label namespace plain --overwrite gpuveil.io/mode={mode}"), "").succeeded();
        eventually(mode, || observed_mode(&cluster, "plain"));
    }
    let mistyped = cluster.run("helm template deploy/helm/gpuveil --set defaultMode=enforced", "");
    assert_contains(&mistyped.stderr.replace('"', "'"), "'disabled', 'audit', 'enforce'");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn unlabelled_namespaces_can_be_audited() {
    unlabelled_namespaces_get("audit");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn unlabelled_namespaces_can_be_enforced_and_others_excluded() {
    let cluster = unlabelled_namespaces_get("enforce");
    cluster.helm("--set defaultMode=enforce --set excludeNamespaces={plain}");
    for (namespace, expected) in [("plain", "disabled"), ("gpu-operator", "enforce"), ("kube-system", "disabled")] {
        eventually(expected, || observed_mode(&cluster, namespace));
        eventually(expected, || mode_of_guards(&cluster, namespace));
    }
}
