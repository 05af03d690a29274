//! `scan`, `plan`, `explain` and `doctor` where no real API server can play the part: it is away, silent, or has
//! forgotten a list. The rest is in `cluster/diagnose`.

mod common;

use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::http::{StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use common::pods::{CPU_APP, TOLERATING, pod};
use common::{GPUVEIL, Run, assert_contains, at_port, run, with_kubeconfig};
use serde_json::{Value, json};

fn against(answer: fn(&Uri) -> (StatusCode, Value), line: &str) -> Run {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let routes = Router::new().fallback(async move |uri: Uri| {
        let (status, body) = answer(&uri);
        (status, body.to_string())
    });
    runtime.spawn(axum::serve(listener, routes).into_future());
    at_port(port, line)
}

#[track_caller]
fn assert_fails(failed: &Run, part: &str) {
    assert_eq!((failed.status, &*failed.stdout, failed.stderr.lines().count()), (2, "", 1), "{failed:?}");
    assert_contains(&failed.stderr, part);
}

#[test]
fn a_cluster_that_cannot_be_asked_gets_one_line() {
    let (closed, silent) = (common::http::free_port(), TcpListener::bind("127.0.0.1:0").unwrap());
    for line in [
        "scan",
        "scan -A",
        "plan",
        "plan --suggest",
        "explain train",
        "explain raycluster/a",
        "doctor",
        "doctor --suggest",
    ] {
        assert_fails(
            &at_port(closed, line),
            &format!("could not reach the cluster at http://127.0.0.1:{closed}: Connection refused"),
        );
        assert_fails(
            &at_port(silent.local_addr().unwrap().port(), &format!("{line} --request-timeout 50ms")),
            "no answer within 50ms",
        );
        assert_fails(&against(|_| (StatusCode::OK, json!("welcome")), line), "is not that of a Kubernetes API server");
        assert_fails(
            &against(|_| (StatusCode::BAD_GATEWAY, json!({"code": 502, "message": "a\n\u{1b}[2J"})), line),
            r"a\n\u{1b}[2J",
        );
    }
    let broken = with_kubeconfig("users:\n- name: u\n  user: {token: hunter2\n", "scan");
    assert_fails(&broken, "could not use the kubeconfig");
    assert!(!broken.stderr.contains("hunter2"), "{broken:?}");
    assert_fails(&against(empty_cluster, "explain service/web"), "the kinds are pod, deployment, job, cronjob");
}

fn empty_cluster(_: &Uri) -> (StatusCode, Value) {
    (StatusCode::OK, json!({"metadata": {}, "items": [], "groups": []}))
}

#[test]
fn a_client_certificate_of_version_1_is_named_as_the_cause() {
    let issued = rcgen::generate_simple_self_signed(["user".to_owned()]).unwrap();
    // The version is the first field, and counts from zero. The client never checks the signature.
    let mut certificate = issued.cert.der().to_vec();
    let version = certificate.windows(5).position(|field| field == [0xa0, 3, 2, 1, 2]).unwrap();
    certificate[version + 4] = 0;
    let certificate = pem::encode(&pem::Pem::new("CERTIFICATE", certificate));
    let [certificate, key, authority] =
        [certificate, issued.signing_key.serialize_pem(), issued.cert.pem()].map(|text| BASE64_STANDARD.encode(text));
    let server = format!("https://127.0.0.1:{}", common::http::free_port());
    let config = json!({
        "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": "u", "user": {"client-certificate-data": certificate, "client-key-data": key}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    });
    assert_fails(&with_kubeconfig(&config.to_string(), "scan"), "your client certificate is not valid X.509 version 3");
}

#[test]
fn reports_in_json_carry_their_time_and_cluster_and_policies_do_not() {
    for line in ["scan -A", "plan -A", "doctor"] {
        let before = SystemTime::now() - Duration::from_secs(1);
        let report = against(empty_cluster, &format!("{line} -o json")).json();
        let time = humantime::parse_rfc3339(report["time"].as_str().unwrap()).unwrap();
        assert!((before..=SystemTime::now()).contains(&time), "{report}");
        assert_eq!(report["cluster"]["context"], "c");
        assert_contains(report["cluster"]["server"].as_str().unwrap(), "http://127.0.0.1:");
    }
    for line in ["plan -A --suggest", "doctor --suggest"] {
        let object = against(empty_cluster, &format!("{line} -o json")).json();
        assert_eq!((object["kind"].is_string(), object.get("time")), (true, None));
    }
    let server = format!("http://user:hunter2@127.0.0.1:{}", common::http::free_port());
    let config = json!({
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    assert_fails(&with_kubeconfig(&config.to_string(), "scan"), "the cluster at http://127.0.0.1:");
}

#[test]
fn a_file_for_plan_that_is_no_policy_or_namespace_gets_its_line_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f.yaml");
    let policy = "apiVersion: gpuveil.io/v1alpha1\nkind: GpuPolicy\nmetadata: {name: a}\n";
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ml\n";
    for (text, error) in [
        (
            format!("{policy}---\napiVersion: v1\nkind: Secret\n"),
            ":6: expected a GpuPolicy or a Namespace, found a Secret",
        ),
        ("# nothing\n".into(), ": expected a GpuPolicy or a Namespace, found nothing"),
        ("replicas: 2\n".into(), ":1: not a Kubernetes object"),
        (format!("{policy}spec:\n  taints: all\n"), ":5: spec.taints"),
        (format!("{policy}---\n{policy}"), ":7: a second GpuPolicy \"a\""),
        (policy.replace("name: a", ""), ":3: this GpuPolicy needs a name"),
        (format!("{namespace}  labels:\n    gpuveil.io/mode: enforcing\n"), ":6: \"enforcing\" is no mode"),
        (format!("{namespace}  labels: [a]\n"), ":5: metadata.labels"),
        (format!("{namespace}\tlabels: {{}}\n"), ":5: not valid YAML"),
    ] {
        std::fs::write(&path, text).unwrap();
        assert_fails(&against(empty_cluster, &format!("plan -f {}", path.display())), &format!("f.yaml{error}"));
    }
}

#[test]
fn plan_refuses_to_suggest_more_exceptions_than_a_policy_holds() {
    fn answer(uri: &Uri) -> (StatusCode, Value) {
        let stray = |number| {
            let mut pod = pod(&format!("p{number}"), &[&CPU_APP.replace("cuda", &format!("i{number}")), TOLERATING]);
            pod["metadata"]["namespace"] = "ml".into();
            pod
        };
        let count = if uri.path() == "/api/v1/pods" { 129 } else { 0 };
        (StatusCode::OK, json!({"metadata": {}, "items": (0..count).map(stray).collect::<Value>()}))
    }
    assert_fails(&against(answer, "plan -A --suggest"), "would have 129 exceptions, and can hold 128");
}

#[test]
fn a_scan_goes_on_past_an_expired_list_an_unreadable_pod_and_a_node_that_joins() {
    fn answer(uri: &Uri) -> (StatusCode, Value) {
        let page = |token: &str, mut pod: Value| {
            pod["metadata"]["namespace"] = "ml".into();
            (StatusCode::OK, json!({"metadata": {"continue": token}, "items": [pod]}))
        };
        let mut huge = pod("huge", &[CPU_APP]);
        huge["spec"]["tolerations"] = vec![json!({}); 10_001].into();
        match (uri.path(), uri.query().unwrap_or_default().split_once("continue=").map(|(_, token)| token)) {
            ("/api/v1/pods", None) => page("old", pod("first", &[CPU_APP])),
            ("/api/v1/pods", Some("old")) => (StatusCode::GONE, json!({"code": 410, "metadata": {"continue": "new"}})),
            ("/api/v1/pods", Some("new")) => page("last", huge),
            ("/api/v1/pods", Some(_)) => page("", pod("last", &[CPU_APP, "nodeName: late"])),
            ("/api/v1/nodes/late", _) => {
                (StatusCode::OK, json!({"metadata": {"name": "late"}, "status": {"capacity": {"nvidia.com/gpu": "8"}}}))
            }
            _ => (StatusCode::OK, json!({"metadata": {}, "items": []})),
        }
    }
    let scan = against(answer, "scan -A -o json");
    let report = scan.json();
    assert_eq!(
        (scan.status, &report["namespaces"][0]["pods"], &report["notSeen"][0]["objects"]),
        (1, &json!(2), &json!(["ml/huge"]))
    );
    assert_eq!(report["workloads"][0]["name"], "last");
}

#[test]
fn help_has_examples_and_each_shell_has_completions() {
    let output = |arguments: &[&str]| run(Command::new(GPUVEIL).args(arguments), "").succeeded().stdout;
    for command in ["scan", "plan", "explain", "doctor"] {
        assert_contains(&output(&[command, "--help"]), &format!("Examples:\n  gpuveil {command} "));
    }
    for shell in ["zsh", "fish", "powershell"] {
        assert_contains(&output(&["completions", shell]), "all-namespaces");
    }
    let ask = "COMP_WORDS=(gpuveil doctor --sug); COMP_CWORD=2; _gpuveil gpuveil --sug doctor; echo $COMPREPLY";
    assert_eq!(run(&mut Command::new("bash"), output(&["completions", "bash"]) + ask).stdout, "--suggest\n");
}
