//! `scan`, `explain` and `doctor` where no real API server can play the part: it is away, silent, or has
//! forgotten a list. The rest is in `cluster/diagnose`.

mod common;

use std::net::TcpListener;
use std::process::Command;

use axum::Router;
use axum::http::{StatusCode, Uri};
use common::pods::{CPU_APP, pod};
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
    for line in ["scan", "scan -A", "explain train", "doctor", "doctor --suggest"] {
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
    assert_fails(&at_port(closed, "explain service/web"), "the kinds are pod, deployment, job");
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
    for command in ["scan", "explain", "doctor"] {
        assert_contains(&output(&[command, "--help"]), &format!("Examples:\n  gpuveil {command} "));
    }
    for shell in ["zsh", "fish", "powershell"] {
        assert_contains(&output(&["completions", shell]), "all-namespaces");
    }
    let ask = "COMP_WORDS=(gpuveil doctor --sug); COMP_CWORD=2; _gpuveil gpuveil --sug doctor; echo $COMPREPLY";
    assert_eq!(run(&mut Command::new("bash"), output(&["completions", "bash"]) + ask).stdout, "--suggest\n");
}
