//! `gpuveil serve` standing alone, called directly.

mod common;

use std::fs;
use std::process::Command;

use common::http::{Client, free_port, write_certificate};
use common::pods::{
    CPU_APP, CVD, GPU_APP, NVD, TOLERATING, denied, hidden, pod, policy, review, review_in, untouched, variables,
    warned, workload,
};
use common::server::{Process, Server};
use common::{GPUVEIL, assert_contains, eventually, items, patched, run, yaml};
use serde_json::{Value, json};

const EXAMPLE: &str = include_str!("../examples/review.json");

fn with_policy(spec: &str) -> Server {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, policy("p", &yaml(spec)).to_string()).unwrap();
    Server::start(&["--policy", file.path().to_str().unwrap()])
}

#[test]
fn with_no_set_up_it_prints_a_curl_line_that_works_and_offers_only_http_1() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("examples")).unwrap();
    fs::write(folder.path().join("examples/review.json"), EXAMPLE).unwrap();
    let mut command = Command::new(GPUVEIL);
    command.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(&folder).env("KUBECONFIG", "/no/such/file");
    let mut server = Process::start(command, &folder.path().join("log"));
    eventually(true, || server.log().contains("/audit"));

    let log = server.log();
    let curl = log.lines().find(|line| line.trim_start().starts_with("curl -sS --cacert ")).unwrap();
    for flag in ["--http1.1", "--http2"] {
        let line = format!("{curl} {flag} --noproxy '*' -w '%{{stderr}}%{{http_version}}'");
        let answer = run(Command::new("sh").args(["-c", &line]).current_dir(&folder), "").succeeded();
        assert_eq!((answer.stderr.as_str(), &answer.json()["response"]["patchType"]), ("1.1", &json!("JSONPatch")));
    }

    server.signal("TERM");
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
}

#[test]
fn mutate_patches_validate_denies_and_audit_only_says_so() {
    let server = Server::start(&[]);
    let stray = pod("p", &[TOLERATING, "containers: [{name: app, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]"]);

    let mutated = server.review("/mutate?timeout=10s", &review(&stray, None));
    assert_eq!(
        (&mutated["uid"], &mutated["allowed"], warned(&mutated)),
        (&json!("1"), &json!(true), vec!["hide-gpus"])
    );
    let changed = patched(&stray, &mutated["patch"]);
    assert_eq!(variables(&changed["spec"], "app"), hidden());
    assert_eq!(changed["metadata"]["annotations"], json!({"gpuveil.io/changes": "hide-gpus: app"}));

    let validated = server.review("/validate", &review(&changed, None));
    assert_eq!(
        (&validated["allowed"], &validated["status"]["code"], &validated["patch"]),
        (&json!(false), &json!(403), &json!([]))
    );
    assert_eq!((denied(&validated), warned(&validated)), (vec!["stray-toleration"], vec![]));
    assert_eq!(denied(&server.review("/validate", &review(&stray, None))), ["exposed-container", "stray-toleration"]);

    let audited = server.review("/audit", &review(&stray, None));
    assert_eq!((&audited["allowed"], &audited["patch"]), (&json!(true), &json!([])));
    assert_eq!(warned(&audited), ["hide-gpus", "hide-gpus", "stray-toleration"]);
    assert_eq!(audited["auditAnnotations"]["would-deny"], validated["status"]["message"]);
}

#[test]
fn templates_are_reported_and_never_changed_or_denied() {
    let server = Server::start(&[]);
    let stray = pod("p", &[CPU_APP, TOLERATING]);
    for (kind, expected) in [("CronJob", &["hide-gpus", "stray-toleration"][..]), ("DaemonSet", &["hide-gpus"])] {
        let review = review(&workload(kind, &stray), None);
        assert_eq!(warned(&server.review("/audit", &review)), expected);
        for path in ["/mutate", "/validate"] {
            assert_eq!(server.review(path, &review), json!({"uid": "1", "allowed": true, "patch": []}));
        }
    }
}

#[test]
fn only_the_requesting_user_makes_a_daemon_set_pod_or_a_mirror_pod() {
    let server = Server::start(&[]);
    let mut claimant = pod("p", &[CPU_APP, TOLERATING]);
    claimant["metadata"] =
        yaml("{annotations: {kubernetes.io/config.mirror: x}, ownerReferences: [{kind: DaemonSet}]}");
    for (user, expected) in [
        ("tenant", &["hide-gpus", "stray-toleration"][..]),
        ("system:serviceaccount:kube-system:daemon-set-controller", &["hide-gpus"]),
        ("system:node:gpu-1", &[]),
    ] {
        let mut review = review(&claimant, None);
        review["request"]["userInfo"]["username"] = user.into();
        assert_eq!(warned(&server.review("/audit", &review)), expected, "{user}");
    }
}

#[test]
fn an_update_is_denied_only_for_what_it_adds() {
    let server = Server::start(&[]);
    let mut old = pod("p", &[CPU_APP, "tolerations: [{key: nvidia.com/gpu, value: present}]"]);
    old["metadata"]["annotations"] = json!({"cdi.k8s.io/a": "x/y=0"});
    for (operation, expected) in [
        ("{op: replace, path: /spec/containers/0/image, value: other}", &[][..]),
        ("{op: add, path: /spec/tolerations/0, value: {key: other}}", &[]),
        ("{op: remove, path: /metadata/annotations}", &[]),
        ("{op: add, path: /spec/tolerations/-, value: {key: nvidia.com/gpu, operator: Exists}}", &["stray-toleration"]),
        ("{op: add, path: /metadata/annotations/cdi.k8s.io~1a, value: x/y=all}", &["device-annotation"]),
        ("{op: add, path: /metadata/annotations/cdi.k8s.io~1b, value: x/y=0}", &["device-annotation"]),
    ] {
        let review = review(&patched(&old, &json!([yaml(operation)])), Some(&old));
        assert_eq!(denied(&server.review("/validate", &review)), expected, "{operation}");
        assert_eq!(warned(&server.review("/audit", &review)), expected, "{operation}");
        assert_eq!(server.review("/mutate", &review)["patch"], json!([]));
    }
}

#[test]
fn an_exempt_image_cannot_be_swapped_even_after_its_label_is_dropped() {
    let permissions = ["allowUnrequested", "allowDriverLibraries"].into_iter();
    for (permission, labels) in permissions.flat_map(|one| [(one, json!({"role": "monitor"})), (one, json!({}))]) {
        let server =
            with_policy(&format!("{{{permission}: [{{podLabels: {{role: monitor}}, images: ['monitor:*']}}]}}"));
        let running = |image: &str| {
            let mut pod = pod("p", &[&format!("containers: [{{name: app, image: '{image}'}}]")]);
            pod["metadata"]["labels"] = labels.clone();
            pod["spec"]["containers"][0]["env"] = json!([{"name": NVD, "value": "none"}, {"name": CVD}]);
            pod
        };
        let update = |image| server.review("/validate", &review(&running(image), Some(&running("monitor:1"))));
        assert_eq!(update("monitor:2")["allowed"], true);
        assert_eq!(denied(&update("cuda")), ["exposed-container"], "{labels}");
    }
}

#[test]
fn annotations_that_stand_for_an_allocation_cannot_be_edited() {
    let server = Server::start(&[]);
    let (fraction, assigned) = ("gpu-fraction: '0.5'", "scheduling.koordinator.sh/device-allocated: '{}'");
    for (scheduler, old, new, is_denied) in [
        ("kai-scheduler", fraction, "", true),
        ("kai-scheduler", fraction, "gpu-fraction: '0'", true),
        ("kai-scheduler", fraction, "gpu-fraction: '0.5', gpu-fraction-container-name: other", true),
        ("runai-scheduler", "runai/shared-gpu-configmap: a", "runai/shared-gpu-configmap: b", true),
        ("kai-scheduler", "nvidia.com/container.app.gpu-memory.request: 1Gi", "", true),
        ("kai-scheduler", fraction, "gpu-fraction: '0.5', team: a", false),
        ("default-scheduler", "gpu-memory: '1'", "", false),
        ("koord-scheduler", assigned, "", true),
        ("koord-scheduler", assigned, "scheduling.koordinator.sh/device-allocated: '[]'", true),
        ("default-scheduler", assigned, "", false),
    ] {
        let [stored, edited] = [old, new].map(|annotations| {
            let mut pod = pod("p", &[CPU_APP, &format!("schedulerName: {scheduler}")]);
            pod["metadata"]["annotations"] = yaml(&format!("{{{annotations}}}"));
            pod
        });
        let response = server.review("/validate", &review(&edited, Some(&stored)));
        assert_eq!(denied(&response), Vec::from_iter(is_denied.then_some("device-annotation")), "{old} to {new}");
    }
}

#[test]
fn a_privileged_pod_gains_no_toleration_by_first_posing_as_a_gpu_pod() {
    let server = with_policy("{allowUnrequested: [{podLabels: {gpu: shared}, containers: [helper]}]}");
    let containers = "containers: [{name: app, securityContext: {privileged: true}}, {name: helper}]";
    for unseen_edit in ["annotations: {gpu-fraction: '0.5'}", "labels: {gpu: shared}"] {
        let [old, new] = ["tolerations: []", TOLERATING].map(|tolerations| {
            let mut pod = pod("p", &[containers, "schedulerName: kai-scheduler", tolerations]);
            pod["metadata"] = yaml(unseen_edit);
            pod
        });
        assert_eq!(denied(&server.review("/validate", &review(&new, Some(&old)))), ["privileged-container"]);
    }
}

#[test]
fn only_new_ephemeral_containers_count_and_the_rest_is_read_from_the_old_pod() {
    let server = with_policy("{allowUnrequested: [{podLabels: {gpu: shared}}]}");
    let old = pod("p", &[CPU_APP, "ephemeralContainers: [{name: old}]"]);
    let mut new = pod(
        "p",
        &[GPU_APP, "ephemeralContainers: [{name: new, resources: {limits: {nvidia.com/gpu: 1}}}, {name: old}]"],
    );
    new["metadata"]["labels"] = json!({"gpu": "shared"});
    let debug = |pod: &Value| {
        let mut review = review(pod, Some(&old));
        review["request"]["subResource"] = "ephemeralcontainers".into();
        review
    };
    let patch = server.review("/mutate", &debug(&new))["patch"].take();
    let changed = patched(&new, &patch);
    assert_eq!(
        (items(&patch).len(), variables(&changed["spec"], "new"), variables(&changed["spec"], "old")),
        (1, hidden(), untouched())
    );
    assert_eq!(server.review("/validate", &debug(&changed))["allowed"], true);
    assert_eq!(
        server.review("/validate", &debug(&new))["status"]["message"],
        "[exposed-container] container \"new\": the GPUs that would be visible are not the ones requested. \
         Another webhook changed the pod, or the policy just changed. Try again; if it persists, tell your cluster admin."
    );
}

#[test]
fn logs_and_metrics_hold_no_raw_text_of_users() {
    let server = Server::start(&["--log-level", "debug"]);
    let containers = r#"containers: [{name: "a\n\e[2J", env: [{name: TOKEN, value: hunter2}, {name: NVIDIA_VISIBLE_DEVICES, value: "\u202e"}]}]"#;
    server.review("/audit", &review(&pod("line\nbreak\u{9b}", &[containers]), None));
    eventually(1, || server.logged("review").len());
    let (log, metrics) = (server.process.log(), server.admin("/metrics").text);
    assert_eq!(server.logged("review")[0]["name"], r"line\nbreak\u{9b}");
    assert!(!log.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !log.contains("hunter2"), "{log}");
    assert!(!metrics.contains("break") && !metrics.contains("\"ml\""), "{metrics}");
    assert_contains(&metrics, r#"gpuveil_findings_total{path="/audit",object="pod",rule="hide-gpus",action="Warn"} 1"#);
    assert_contains(&metrics, r#"gpuveil_review_duration_seconds_count{path="/audit"} 1"#);
}

#[test]
fn a_changed_certificate_is_served_and_a_broken_one_is_not() {
    let server = Server::start(&[]);
    let first = fs::read_to_string(server.folder.path().join("tls.crt")).unwrap();
    let status = |pem: &str| Client::trusting(pem).call("GET", &server.url("/readyz"), &[], "").status;
    fs::write(server.folder.path().join("tls.crt"), "half written").unwrap();
    eventually(false, || server.logged("keeping the last good certificate").is_empty());
    assert_eq!(status(&first), 200);
    let second = write_certificate(server.folder.path());
    eventually(200, || status(&second));
    assert_eq!(status(&first), 0);
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let server = Server::start(&[]);
    let (taken, free) = (format!("127.0.0.1:{}", server.port), format!("127.0.0.1:{}", free_port()));
    for (arguments, cause) in [
        (&[&taken, "--log-level=info"][..], "(choose another with --listen)"),
        (&[&free, "--tls-dir=policies"], "could not read policies/tls.crt"),
        (&[&free, "--kubeconfig=no-such-file"], "could not use the kubeconfig no-such-file"),
        (&[&free, "--ca-secret=gpuveil-ca"], "--ca-secret needs a cluster"),
        (&[&free, "--ca-lifetime=30s"], "give 1m to 3650d"),
        (&[&free, "--policy=examples/pod.yaml"], "examples/pod.yaml:3: expected a GpuPolicy, found a Pod"),
    ] {
        let failed = run(
            Command::new(GPUVEIL).args(["serve", "--listen"]).args(arguments).env_remove("KUBERNETES_SERVICE_HOST"),
            "",
        );
        assert_eq!(failed.status, 2);
        assert_contains(&failed.stderr, cause);
    }
}

#[test]
fn denials_are_counted_for_a_bounded_number_of_namespaces_and_logged_by_workload() {
    let server = Server::start(&[]);
    let deny = |namespace: &str, deployment: &str, name: &str| {
        let mut pod = pod(name, &[CPU_APP]);
        pod["metadata"]["labels"] = json!({"pod-template-hash": "5d8"});
        pod["metadata"]["ownerReferences"] =
            json!([{"kind": "ReplicaSet", "name": format!("{deployment}-5d8"), "controller": true}]);
        assert_eq!(server.review("/validate", &review_in(namespace, &pod, None))["allowed"], false);
    };
    (0..13).for_each(|number| deny("ml", "web", &format!("web-5d8-{number}")));
    deny("ml", "train", "train-5d8-a");
    let of_ml =
        ["denials_total", "denied_workloads"].map(|name| server.metric(&format!("gpuveil_{name}{{namespace=\"ml\"}}")));
    assert_eq!(of_ml, [14.0, 2.0]);
    eventually(14, || server.logged("review").len());
    assert!(server.logged("review")[..13].iter().all(|line| line["workload"] == "Deployment/web"));

    for minute in 29_979_360..29_979_365 {
        let mut pod = pod("p", &[CPU_APP]);
        pod["metadata"]["ownerReferences"] =
            json!([{"kind": "Job", "name": format!("nightly-{minute}"), "controller": true}]);
        server.review("/validate", &review(&pod, None));
    }
    assert_eq!(server.metric(r#"gpuveil_denied_workloads{namespace="ml"}"#), 3.0);

    deny("a\"}\n", "web", "p");
    (0..300).for_each(|number| deny(&format!("n{number}"), "web", "p"));
    assert_eq!(server.admin("/metrics").text.matches("\ngpuveil_denials_total{").count(), 200);
    assert_eq!(server.metric(r#"gpuveil_denials_total{namespace="(other)"}"#), 103.0);
}
