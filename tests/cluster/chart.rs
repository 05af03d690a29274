//! The chart's workload, as far as it shows without a kubelet. `tests/node` runs it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::control_plane::{ControlPlane, pods};
use crate::common::install::GPU_TAINT;
use crate::common::{Run, assert_contains, assert_matches_file, eventually, items, run, yaml};

const EVERYTHING: &str = "--set networkPolicy.enabled=true,serviceMonitor.enabled=true,prometheusRule.enabled=true,\
                          dashboard.enabled=true";

fn render(values: &str) -> Run {
    let line = format!("template gpuveil deploy/helm/gpuveil -n gpuveil-system {values}");
    run(Command::new("helm").args(line.split_whitespace()), "")
}

fn rendered_objects(values: &str) -> Vec<Value> {
    let text = render(values).succeeded().stdout;
    text.split("---\n# Source:").skip(1).map(|part| yaml(&format!("#{part}"))).collect()
}

fn kinds(values: &str) -> Vec<String> {
    rendered_objects(values).iter().map(|object| object["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs Helm: make test"]
fn the_manifest_is_the_charts_rendering() {
    let head = "\
# Generated from deploy/helm/gpuveil by: UPDATE=1 tests/cluster/run chart::
# No image is published: docs/install.md says how to put yours in.
apiVersion: v1
kind: Namespace
metadata:
  name: gpuveil-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
";
    let body = render("")
        .succeeded()
        .stdout
        .replace("app.kubernetes.io/managed-by: Helm", "app.kubernetes.io/managed-by: kubectl");
    assert_matches_file(&format!("{head}{body}"), "deploy/install.yaml");
}

#[test]
#[ignore = "needs Helm: make test"]
fn every_source_of_certificates_renders_the_same_bytes_each_time_and_no_key() {
    for (values, mark) in [
        ("", "--ca-secret=gpuveil-ca"),
        ("-f certs/cert-manager.yaml", "cert-manager.io/inject-ca-from: gpuveil-system/gpuveil"),
        ("-f certs/openshift.yaml", "service.beta.openshift.io/inject-cabundle"),
    ] {
        let [one, other] = [(); 2].map(|()| render(&format!("{values} {EVERYTHING}")).succeeded().stdout);
        assert_eq!(one, other);
        assert_contains(&one, mark);
        assert!(!one.contains("caBundle:") && !one.contains("\nkind: Secret") && !one.contains("runAsUser"));
        assert_eq!(one.contains("verbs: [get, patch]"), values.is_empty(), "rights that it does not need");
    }
}

#[test]
#[ignore = "needs Helm: make test"]
fn values_switch_parts_on_and_mistakes_are_named() {
    let plain = kinds("");
    let mut added = kinds(EVERYTHING);
    added.retain(|kind| !plain.contains(kind));
    assert_eq!(added, ["NetworkPolicy", "ConfigMap", "PrometheusRule", "ServiceMonitor"]);
    let elsewhere = kinds("--set server.url=https://example.com");
    assert!(!elsewhere.iter().any(|kind| ["Deployment", "Service", "Role"].contains(&kind.as_str())), "{elsewhere:?}");
    for (mistake, named) in [
        ("replicas=3", "replicas"),
        ("image.repository=example.com/gpuveil:1", "repository"),
        ("certificates.source=certmanager", "cert-manager"),
        ("certificates.caLifetime=1y", "caLifetime"),
        ("monitor.interval=often", "interval"),
    ] {
        assert_contains(&render(&format!("--set {mistake}")).stderr, named);
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn restricted_replicas_spread_over_the_nodes_that_they_may_use() {
    let mut cluster = ControlPlane::start();
    for (name, taints) in [("large", "[]"), ("busy", "[]"), ("gpu", GPU_TAINT)] {
        cluster.node(name, 0, taints);
        cluster.patch(&format!("/api/v1/nodes/{name}"), "metadata: {labels: {kubernetes.io/os: linux}}").ok();
    }
    cluster.patch("/api/v1/nodes/busy/status", "status: {allocatable: {cpu: 200m, memory: 256Mi}}").ok();
    cluster.start_controllers();
    cluster.apply(fs::read_to_string("deploy/install.yaml").unwrap());
    // Its controller does not run here.
    cluster.run("kubectl -n gpuveil-system delete resourcequota gpuveil", "").succeeded();
    let nodes = || {
        let replicas = cluster.get(&pods("gpuveil-system")).ok();
        let mut nodes: Vec<_> = items(&replicas["items"]).iter().map(|pod| pod["spec"]["nodeName"].clone()).collect();
        nodes.sort_by_key(ToString::to_string);
        json!(nodes)
    };
    eventually(json!(["busy", "large"]), nodes);
    cluster.run("kubectl -n gpuveil-system scale deployment/gpuveil --replicas 4", "").succeeded();
    eventually(json!(["busy", "busy", "large", "large"]), nodes);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn cert_managers_namespace_is_excluded_only_where_it_makes_our_certificate() {
    let excludes = |values| {
        let chart = render(values).succeeded();
        let lists: Vec<_> =
            chart.stdout.lines().filter(|line| line.contains(r#""kube-system","gpu-operator""#)).collect();
        assert!(lists.len() > 4);
        lists.iter().map(|list| list.contains(r#""cert-manager""#)).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!([excludes(""), excludes("--set certificates.source=cert-manager")], [[false].into(), [true].into()]);
}

/// The API server would parse such a selector for every write in the cluster, whatever its resource.
#[test]
#[ignore = "needs Helm: make test"]
fn no_admission_policy_has_a_namespace_selector_of_its_own() {
    let objects = rendered_objects("");
    let policies = objects.iter().filter(|object| object["kind"] == "ValidatingAdmissionPolicy");
    let selectors: Vec<_> = policies.map(|policy| &policy["spec"]["matchConstraints"]["namespaceSelector"]).collect();
    assert_eq!(selectors, [&json!({}); 5]);
}

#[test]
#[ignore = "needs Helm: make test"]
fn no_selector_of_the_server_matches_the_monitor_or_the_other_way_round() {
    let objects = rendered_objects(&format!("{EVERYTHING},monitor.enabled=true"));
    let mut pairs = 0;
    for object in &objects {
        let pointers = ["/spec/selector/matchLabels", "/spec/podSelector/matchLabels", "/spec/selector"];
        let Some(selector) = pointers.iter().find_map(|pointer| object.pointer(pointer)?.as_object()) else { continue };
        let (kind, labels) = match object["kind"] == "ServiceMonitor" {
            true => ("Service", "/metadata/labels"),
            false => ("Deployment", "/spec/template/metadata/labels"),
        };
        for other in objects.iter().filter(|other| other["kind"] == kind) {
            let matches = selector.iter().all(|(key, value)| other.pointer(labels).unwrap()[key] == *value);
            assert_eq!(matches, object["metadata"]["name"] == other["metadata"]["name"], "{object}");
            pairs += 1;
        }
        assert!(kind != "Service" || object["spec"]["endpoints"][0]["honorLabels"] == true, "{object}");
    }
    assert_eq!(pairs, 18);

    let is_monitors_role =
        |object: &&Value| object["kind"] == "ClusterRole" && object["metadata"]["name"] == "gpuveil-monitor";
    for rule in items(&objects.iter().find(is_monitors_role).unwrap()["rules"]) {
        assert!(items(&rule["verbs"]).iter().all(|verb| verb == "get" || verb == "list"), "{rule}");
        assert!(!items(&rule["resources"]).contains(&json!("secrets")), "{rule}");
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_release_without_the_value_monitor_upgrades_with_its_old_values() {
    let cluster = ControlPlane::start();
    let old = cluster.folder.path().join("old");
    cluster.run(&format!("cp -r deploy/helm/gpuveil {}", old.display()), "").succeeded();
    let mut values = yaml(&fs::read_to_string(old.join("values.yaml")).unwrap());
    let defaults = values.as_object_mut().unwrap().remove("monitor").unwrap();
    fs::write(old.join("values.yaml"), values.to_string()).unwrap();
    let helm = |line: &str| cluster.run(&format!("helm -n gpuveil-system {line}"), "").succeeded();
    helm(&format!("install gpuveil {} --create-namespace", old.display()));

    let monitor = || cluster.get("/apis/apps/v1/namespaces/gpuveil-system/deployments/gpuveil-monitor");
    helm("upgrade gpuveil deploy/helm/gpuveil --reuse-values");
    assert_eq!(monitor().status, 404);
    helm("upgrade gpuveil deploy/helm/gpuveil --reuse-values --set monitor.enabled=true");
    let container = &monitor().ok()["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["resources"], defaults["resources"]);
    assert_eq!(container["args"][2], format!("--interval={}", defaults["interval"].as_str().unwrap()));
}
