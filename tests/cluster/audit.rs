//! Audit mode: a true dry run.

use std::fs;

use serde_json::{Value, json};

use crate::common::cases::cases;
use crate::common::control_plane::pods;
use crate::common::http::Reply;
use crate::common::install::{GPU_TAINT, Installed};
use crate::common::pods::{CPU_APP, GPU_APP, TOLERATING, pod, rules, workload};
use crate::common::{assert_contains, eventually, yaml};

fn with_prefix<'a>(reply: &'a Reply, prefix: &str) -> Vec<&'a str> {
    reply.warnings.iter().filter_map(|warning| warning.strip_prefix(prefix)).collect()
}

#[track_caller]
fn assert_reports_what_enforcing_does(audited: &Reply, enforced: &Reply, name: &str) {
    assert!(audited.is_ok(), "{name}: {audited:?}");
    let message = enforced.message();
    let denials =
        message.split_once("denied the request: ").map_or(Vec::new(), |(_, denials)| denials.lines().collect());
    assert_eq!(enforced.is_ok(), denials.is_empty(), "{name}: {enforced:?}");
    assert_eq!(with_prefix(audited, "gpuveil would deny: "), denials, "{name}");
    let warnings: Vec<_> = enforced.warnings.iter().filter(|warning| warning.starts_with('[')).collect();
    assert_eq!(with_prefix(audited, "gpuveil would warn: "), warnings, "{name}");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn audit_stores_pods_untouched_and_reports_exactly_what_enforce_does() {
    let cluster = Installed::in_cluster();
    cluster.node("gpu-1", 4, GPU_TAINT);
    cluster.node("cpu-1", 0, "[]");
    // What the class brings is merged only where we add it, so audit mode has to work that out.
    let scheduling = "scheduling: {nodeSelector: {kubernetes.io/hostname: gpu-1}, tolerations: [{key: nvidia.com/gpu, operator: Exists}]}";
    cluster.patch("/apis/node.k8s.io/v1/runtimeclasses/nvidia", scheduling).ok();
    let too_many = pod("p", &[&GPU_APP.replace('1', "8")]);
    eventually(true, || cluster.try_out("audit", &too_many).warnings.concat().contains("[unschedulable]"));
    eventually(json!("gpu-1"), || {
        cluster.try_out("enforce", &too_many).json()["spec"]["nodeSelector"]["kubernetes.io/hostname"].take()
    });

    let (mut compared, mut seen) = (0, Vec::new());
    for case in cases().into_iter().filter(|case| case.kind.is_none()) {
        let plain = cluster.try_out("plain", &case.object());
        if !plain.is_ok() {
            continue;
        }
        let (audited, enforced) =
            (cluster.try_out("audit", &case.object()), cluster.try_out("enforce", &case.object()));
        assert_reports_what_enforcing_does(&audited, &enforced, &case.name);
        let stored = |reply: &Reply| {
            ["/spec", "/metadata/labels", "/metadata/annotations"].map(|at| reply.json().pointer(at).cloned())
        };
        assert_eq!(stored(&audited), stored(&plain), "{}", case.name);
        if enforced.is_ok() {
            let pod = enforced.json();
            let changes = pod["metadata"]["annotations"]["gpuveil.io/changes"].as_str().unwrap_or_default();
            let mut made: Vec<_> = changes.split("; ").filter_map(|change| Some(change.split_once(':')?.0)).collect();
            made.sort_unstable();
            assert_eq!(rules(with_prefix(&audited, "gpuveil would change: ")), made, "{}", case.name);
        }
        seen.extend(rules(audited.warnings.iter().map(String::as_str)).into_iter().map(str::to_owned));
        compared += 1;
    }
    seen.sort_unstable();
    seen.dedup();
    assert!(compared > 60 && seen.len() >= 16, "{compared} cases showed {seen:?}");

    for namespace in ["audit", "enforce"] {
        cluster.create(namespace, &pod("p", &[CPU_APP])).ok();
    }
    for (subresource, patch) in [
        ("", "[{op: add, path: /spec/tolerations/-, value: {key: nvidia.com/gpu, operator: Exists}}]"),
        ("/status", "metadata: {annotations: {cdi.k8s.io/x: x/y=all}}"),
        (
            "/ephemeralcontainers",
            "spec: {ephemeralContainers: [{name: d, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]}",
        ),
    ] {
        let [audited, enforced] = ["audit", "enforce"]
            .map(|namespace| cluster.patch(&format!("{}/p{subresource}?dryRun=All", pods(namespace)), patch));
        assert!(!audited.warnings.is_empty());
        assert_reports_what_enforcing_does(&audited, &enforced, patch);
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_finding_reaches_kubectl_the_audit_log_our_log_and_metrics() {
    let cluster = Installed::in_cluster();
    cluster.namespace("logged", "audit", "");
    let applied = cluster.run("kubectl -n logged apply -f -", pod("stray", &[CPU_APP, TOLERATING])).succeeded();
    assert_contains(&applied.stderr, "Warning: gpuveil would deny: [stray-toleration] container \"app\"");
    assert_contains(&applied.stderr, "Warning: gpuveil would change: [hide-gpus] container \"app\"");

    let annotations = || {
        let log = fs::read_to_string(cluster.folder.path().join("audit.log")).unwrap();
        let mut events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events
            .find(|event| event["verb"] == "create" && event["objectRef"]["name"] == "stray")
            .map(|event| event["annotations"].clone())
    };
    eventually(true, || annotations().is_some());
    for (key, rule) in [("would-deny", "stray-toleration"), ("would-change", "hide-gpus")] {
        assert_eq!(rules(annotations().unwrap()[format!("audit.gpuveil.io/{key}")].as_str()), [rule]);
    }

    let lines: Vec<_> =
        cluster.server.logged("review").into_iter().filter(|line| line["namespace"] == "logged").collect();
    let expected = yaml(
        "{path: /audit, outcome: would_deny, kind: Pod, name: stray, user: admin, deny: stray-toleration, change: hide-gpus, dry_run: false}",
    );
    assert_eq!(lines.len(), 1);
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&lines[0][field], value);
    }
    for series in [
        r#"gpuveil_reviews_total{path="/audit",outcome="would_deny"}"#,
        r#"gpuveil_findings_total{path="/audit",object="pod",rule="stray-toleration",action="Deny"}"#,
        r#"gpuveil_cache_synced{kind="Node"}"#,
        r#"gpuveil_cache_objects{kind="RuntimeClass"}"#,
    ] {
        assert_eq!(cluster.server.metric(series), 1.0, "{series}");
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn authors_of_workloads_are_warned_when_they_apply_them() {
    let cluster = Installed::in_cluster();
    let faulty = pod(
        "w",
        &[
            "containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}, securityContext: {privileged: true}}]",
        ],
    );
    for kind in ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"] {
        let apply = |namespace, pod: &Value| {
            cluster.run(&format!("kubectl -n {namespace} apply -o json -f -"), workload(kind, pod)).succeeded()
        };
        let checks: &[_] = if kind == "DaemonSet" {
            &["daemonset-toleration", "privileged-container"]
        } else {
            &["privileged-container"]
        };
        let audited = apply("audit", &faulty);
        assert_eq!(
            rules(audited.stderr.lines()),
            [&["add-runtime-class", "add-tolerations"], checks].concat(),
            "{kind}"
        );
        let enforced = apply("enforce", &faulty);
        assert_eq!(rules(enforced.stderr.lines()), checks, "{kind}");
        assert_contains(&enforced.stderr, "Warning: gpuveil will deny its pods: [privileged-container]");
        assert!(!enforced.stdout.contains("runtimeClassName"), "{kind}");
        assert_eq!(apply("enforce", &pod("sound", &[GPU_APP, TOLERATING])).stderr, "", "{kind}");
    }
    let edit = cluster.patch(
        "/apis/apps/v1/namespaces/enforce/deployments/sound",
        "spec: {template: {metadata: {annotations: {cdi.k8s.io/x: x}}}}",
    );
    assert_eq!((edit.status, rules(edit.warnings.iter().map(String::as_str))), (200, vec!["device-annotation"]));
}
