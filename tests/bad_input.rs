//! Bad reviews and bad clients. The server has the chart's memory limit, and must go on serving.
#![cfg(target_os = "linux")]

mod common;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use common::pods::{CPU_APP, denied, pod, review};
use common::server::Server;
use common::{assert_contains, items, run};
use serde_json::{Value, json};

const EXAMPLE: &str = include_str!("../examples/review.json");

fn capped_server() -> Server {
    let server = Server::start(&[]);
    let limits = [format!("--pid={}", server.process.child.id()), format!("--data={}", 256 << 20), "--cpu=120".into()];
    run(Command::new("prlimit").args(limits), "").succeeded();
    server
}

fn connect(server: &Server) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

/// Sends the headers of a review, and none of its body.
fn announce(server: &Server, length: usize) -> impl Read + Write + use<> {
    let certificate = fs::read(server.folder.path().join("tls.crt")).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(rustls::pki_types::pem::PemObject::from_pem_slice(&certificate).unwrap()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config =
        config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    let connection = rustls::ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    let mut stream = rustls::StreamOwned::new(connection, connect(server));
    write!(stream, "POST /mutate HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n").unwrap();
    stream
}

/// All that comes until the server closes the connection.
fn answer(mut stream: impl Read) -> String {
    let mut text = String::new();
    let outcome = stream.read_to_string(&mut text).map_err(|error| error.kind());
    assert_ne!(outcome, Err(std::io::ErrorKind::WouldBlock), "it was left open");
    text
}

#[test]
fn a_body_that_is_no_review_gets_the_cause() {
    let server = capped_server();
    let envelope = r#""apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview""#;
    for (body, cause) in [
        (Vec::new(), "EOF while parsing a value at line 1 column 0"),
        (b"\xff".into(), "invalid utf-8 sequence"),
        (b"[]".into(), "expected a mapping, found a list"),
        (EXAMPLE[..200].into(), "EOF while parsing"),
        (
            pod("p", &[CPU_APP]).to_string().into(),
            r#"expected the kind AdmissionReview of admission.k8s.io/v1, found "Pod" of "v1""#,
        ),
        (format!("{{{envelope}}}").into(), "request.uid is missing"),
        (
            format!(r#"{{{envelope}, "request": {{"uid": "1"}}}}"#).into(),
            "request.kind or request.operation is missing",
        ),
        (format!(r#"{{{envelope}, "x": {}"#, "[".repeat(1 << 20)).into(), "EOF while parsing a list"),
    ] {
        let reply = server.post("/validate", body);
        assert_eq!(reply.status, 400, "{reply:?}");
        assert!(reply.text.starts_with(&format!("not an AdmissionReview: {cause}")), "{reply:?}");
    }
    assert_eq!(server.metric(r#"gpuveil_reviews_total{path="/validate",outcome="error"}"#), 8.0);
}

#[test]
fn a_pod_that_cannot_be_read_does_not_pass_and_other_objects_do() {
    let server = capped_server();
    let mut huge = pod("p", &[]);
    huge["spec"]["containers"] = vec![json!({}); 10_001].into();
    assert_eq!(server.review("/mutate", &review(&huge, None)), json!({"uid": "1", "allowed": true, "patch": []}));
    assert_contains(
        server.review("/validate", &review(&huge, None))["status"]["message"].as_str().unwrap(),
        "more than 10000 items",
    );
    let foreign = json!({"apiVersion": "policy/v1", "kind": "Eviction", "spec": {"containers": "all"}});
    assert_eq!(server.review("/validate", &review(&foreign, None))["allowed"], true);
}

#[test]
fn reviews_of_up_to_32_mib_are_answered_and_larger_ones_refused_unread() {
    let server = capped_server();
    let padded = format!("{EXAMPLE}{}", " ".repeat((32 << 20) - EXAMPLE.len()));
    thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| assert_eq!(server.post("/mutate", &padded).status, 200));
        }
    });

    assert_contains(&answer(announce(&server, (32 << 20) + 1)), "413 Payload Too Large");
}

#[test]
fn a_pod_that_repeats_things_costs_memory_in_step_with_its_size() {
    let server = capped_server();
    let mut pod = pod("p", &[]);
    let mut containers = vec![json!({"name": "c"}); 5000];
    containers[0]["volumeMounts"] = vec![json!({"name": "v"}); 5000].into();
    pod["spec"] = json!({
        "containers": containers,
        "volumes": [{"name": "v", "hostPath": {"path": format!("/dev/nvidia{}", "/a".repeat(100_000))}}],
        "tolerations": vec![json!({"key": "nvidia.com/gpu"}); 5000],
    });
    pod["metadata"]["annotations"] = (0..5000).map(|number| (format!("cdi.k8s.io/{number}"), "x")).collect();
    let response = server.review("/validate", &review(&pod, None));
    assert_eq!(denied(&response), ["device-annotation", "device-mount", "exposed-container", "stray-toleration"]);
    assert!(response.to_string().len() < 8000);
    assert!(server.process.peak_mebibytes() < 100.0, "{} MiB", server.process.peak_mebibytes());
}

#[test]
fn slow_and_silent_clients_are_sent_away_and_hold_up_nobody() {
    let server = capped_server();
    let silent: Vec<_> = (0..200).map(|_| connect(&server)).collect();
    let mut slow: Vec<_> =
        [200_000, 32 << 20].repeat(100).into_iter().map(|length| announce(&server, length)).collect();
    slow.iter_mut().for_each(|stream| stream.write_all(b"{").unwrap());

    for padding in [0, 100_000, 2_000_000] {
        assert_eq!(server.post("/mutate", format!("{EXAMPLE}{}", " ".repeat(padding))).status, 200);
    }
    let errors = || server.metric(r#"gpuveil_reviews_total{path="/mutate",outcome="error"}"#);
    assert_eq!(errors(), 0.0, "the reviews were answered only once slow clients had timed out");
    slow.into_iter().for_each(|stream| assert_contains(&answer(stream), "the body could not be read within 10s"));
    silent.into_iter().for_each(|stream| assert_eq!(answer(stream), ""));
}

#[test]
fn tiny_items_cannot_make_a_review_cost_many_times_its_size() {
    let server = capped_server();
    let many = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    let terms = format!(r#"[{{"matchFields": [{{"values": {}}}]}}]"#, many("0", 2_000_000));
    let required = format!(r#"{{"requiredDuringSchedulingIgnoredDuringExecution": {{"nodeSelectorTerms": {terms}}}}}"#);
    for (spec, cause) in [
        (
            format!(r#"{{"containers": {}}}"#, many(&format!(r#"{{"volumeMounts": {}}}"#, many("{}", 9000)), 400)),
            "100000 items",
        ),
        (format!(r#"{{"nodeSelector": {{{}"":0}}}}"#, r#""":0,"#.repeat(2_000_000)), "100000 items"),
        (format!(r#"{{"affinity": {{"nodeAffinity": {required}}}}}"#), "100000 items"),
        (format!(r#"{{"containers": [{{"env": {}}}]}}"#, many("{}", 3_000_000)), "250000 variables"),
    ] {
        let body = review(&pod("p", &[]), None).to_string().replace(r#""spec":{}"#, &format!(r#""spec":{spec}"#));
        assert_contains(server.post("/validate", body).ok()["response"]["status"]["message"].as_str().unwrap(), cause);
    }
    assert!(server.process.peak_mebibytes() < 100.0, "{} MiB", server.process.peak_mebibytes());
}

#[test]
fn an_update_of_a_pod_with_200000_variables_gets_a_small_patch() {
    let server = capped_server();
    let mut new = pod("p", &[CPU_APP]);
    new["spec"]["containers"][0]["env"] =
        (0..200_000).map(|number| json!({"name": format!("V{number}")})).collect::<Value>();
    let old = common::patched(&new, &server.review("/mutate", &review(&new, None))["patch"]);
    let patch = server.review("/mutate", &review(&new, Some(&old)))["patch"].take();
    assert_eq!(items(&patch).len(), 2);
    assert!(common::patched(&new, &patch)["spec"] == old["spec"]);
    assert!(server.process.peak_mebibytes() < 100.0, "{} MiB", server.process.peak_mebibytes());
}
