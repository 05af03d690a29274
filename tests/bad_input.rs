//! Bad reviews and bad clients. The server has the chart's memory limit, and must go on serving.
#![cfg(target_os = "linux")]

mod common;

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

use common::http::free_port;
use common::pods::{CPU_APP, denied, hidden, pod, policy, review, variables};
use common::raw::{announce, answer, connect, connect_with_tls};
use common::server::{Process, Server};
use common::{assert_contains, eventually, items, run};
use serde_json::{Value, json};

const EXAMPLE: &str = include_str!("../examples/review.json");

fn capped_server() -> Server {
    let server = Server::start(&[]);
    server.process.cap_memory();
    server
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

    // Refusals are logged, but a flood of them is not.
    (0..200).for_each(|_| assert_eq!(server.post("/validate", "").status, 400));
    eventually(true, || server.logged("refused a request").len() >= 10);
    let lines = server.logged("refused a request");
    assert!(lines.len() < 100 && lines[0]["status"] == 400, "{lines:?}");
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
    eventually(1, || server.logged("unreadable pod").len());
    huge["metadata"]["labels"] = json!({"gpuveil.io/checked": "true"});
    let patch = server.review("/mutate", &review(&huge, None))["patch"].take();
    assert_eq!(patch, json!([{"op": "remove", "path": "/metadata/labels/gpuveil.io~1checked"}]));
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
    let silent: Vec<_> = (0..200).map(|_| connect(server.port)).collect();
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

#[test]
fn a_client_that_stalls_in_a_large_body_gives_its_room_to_others() {
    let server = capped_server();
    let mut stalled = [32 << 20; 2].map(|length| announce(&server, length));
    stalled.iter_mut().for_each(|stream| stream.write_all(&[b' '; 100_000]).unwrap());
    let errors = || server.metric(r#"gpuveil_reviews_total{path="/mutate",outcome="error"}"#);
    eventually(true, || {
        assert_eq!(server.post("/mutate", format!("{EXAMPLE}{}", " ".repeat(2_000_000))).status, 200);
        errors() > 0.0
    });
    eventually(false, || server.logged("refused a request").is_empty());
    assert_eq!(server.logged("refused a request")[0]["cause"], "the body came too slowly while others waited");
}

#[test]
fn idle_connections_give_way_to_new_ones_on_both_ports() {
    gpuveil::raise_file_limit().unwrap();
    let server = capped_server();
    let limits = [format!("--pid={}", server.process.child.id()), "--nofile=1024".into()];
    run(Command::new("prlimit").args(limits), "").succeeded();
    let mut used = announce(&server, EXAMPLE.len());
    used.write_all(EXAMPLE.as_bytes()).unwrap();

    let _idle: Vec<_> = (0..1050).map(|_| connect(server.admin_port)).collect();
    let unfinished = (0..900).map(|_| {
        let mut stream = connect_with_tls(&server);
        write!(stream, "POST /mutate HTTP/1.1\r\nPadding: {}", "a".repeat(15_000)).unwrap();
        stream
    });
    let _unfinished: Vec<_> = unfinished.collect();
    assert_eq!((server.admin("/healthz").status, server.post("/mutate", EXAMPLE).status), (200, 200));
    assert!(server.process.peak_mebibytes() < 120.0, "{} MiB", server.process.peak_mebibytes());
    assert!(server.logged("could not accept a connection").is_empty());

    // The oldest connection is still open, because it has sent a review.
    write!(used, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
    assert_eq!(answer(used).matches("HTTP/1.1 200 OK").count(), 2);
}

#[test]
fn headers_past_16_kib_are_refused() {
    let server = capped_server();
    let mut stream = connect(server.admin_port);
    stream
        .write_all(&format!("GET /healthz HTTP/1.1\r\nPadding: {}", "a".repeat(16 << 10)).as_bytes()[..16 << 10])
        .unwrap();
    assert_contains(&answer(stream), "431 Request Header Fields Too Large");
    eventually(1, || server.logged("closed a connection").len());
}

#[test]
fn it_raises_its_file_limit_and_an_unread_log_stops_nothing() {
    let mut server = Server::start(&[]);
    let (port, admin_port) = (free_port(), free_port());
    let mut command = Command::new("prlimit");
    command.args(["--nofile=256:2000", common::GPUVEIL, "serve", "--tls-dir"]).arg(server.folder.path());
    command.args([format!("--listen=127.0.0.1:{port}"), format!("--admin-listen=127.0.0.1:{admin_port}")]);
    server.process.stop();
    server.process.child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    (server.port, server.admin_port) = (port, admin_port);
    eventually(200, || server.admin("/healthz").status);

    let limits = std::fs::read_to_string(format!("/proc/{}/limits", server.process.child.id())).unwrap();
    assert_contains(&limits.split_whitespace().collect::<Vec<_>>().join(" "), "Max open files 2000 2000");
    (0..3000).for_each(|_| assert_eq!(server.post("/audit", EXAMPLE).status, 200));
    assert!(server.metric("gpuveil_log_lines_dropped_total") > 0.0);
}

#[test]
fn a_port_alone_means_both_families_and_it_starts_where_ipv6_is_off() {
    let folder = tempfile::tempdir().unwrap();
    let is_root = run(Command::new("unshare").args(["--net", "ip", "link"]), "").status == 0;
    if !is_root {
        assert!(std::env::var_os("CI").is_none(), "this needs root, unshare and ip");
        return eprintln!("*** NOT RUN: the test of IPv6 needs root, unshare and ip");
    }
    for (ipv6_off, expected) in [(0, ["ok\n", "ok\n"]), (1, ["ok\n", ""])] {
        let script = format!(
            "ip link set lo up; echo {ipv6_off} >/proc/sys/net/ipv6/conf/all/disable_ipv6; \
             exec $0 serve --listen :8443 --admin-listen :8080"
        );
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", &script, common::GPUVEIL]).current_dir(&folder);
        let server = Process::start(command, &folder.path().join("log"));
        eventually(true, || server.log().contains("/audit"));
        for (scheme, port) in [("https", 8443), ("http", 8080)] {
            let answers = ["127.0.0.1", "[::1]"].map(|host| {
                let line =
                    format!("--net -t {} curl -sk --noproxy * {scheme}://{host}:{port}/healthz", server.child.id());
                run(Command::new("nsenter").args(line.split(' ')), "").stdout
            });
            assert_eq!(answers, expected);
        }
    }
}

#[test]
fn a_pod_that_costs_seconds_to_match_is_denied_and_a_cheaper_one_is_judged() {
    let patterns: Vec<_> = (0..128).map(|number| format!("*{}x{number:03}", "?".repeat(498))).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, policy("p", &json!({"allowUnrequested": [{"images": patterns}]})).to_string()).unwrap();
    let server = Server::start(&["--policy", file.path().to_str().unwrap()]);
    let verdict = |image: String| {
        let mut pod = pod("p", &[CPU_APP]);
        pod["spec"]["containers"][0]["image"] = image.into();
        denied(&server.review("/validate", &review(&pod, None))).join(" ")
    };
    assert_eq!(verdict("a".repeat(1_000_000)), "too-large");
    assert_eq!(verdict("a".repeat(600)), "exposed-container");
    assert_eq!(verdict("a".repeat(600) + "x127"), "");
}

#[test]
fn thousands_of_copies_of_a_variable_are_overwritten_and_not_removed_one_by_one() {
    let server = capped_server();
    let mut pod = pod("p", &[CPU_APP]);
    pod["spec"]["containers"][0]["env"] = vec![json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}); 5000].into();
    let patch = server.review("/mutate", &review(&pod, None))["patch"].take();
    assert!(items(&patch).iter().all(|operation| operation["op"] != "remove"));
    let changed = common::patched(&pod, &patch);
    assert_eq!(variables(&changed["spec"], "app"), hidden());
    assert_eq!(server.review("/validate", &review(&changed, None))["allowed"], true);
}

#[test]
fn a_wrong_path_or_method_is_logged() {
    let server = capped_server();
    assert_eq!(server.post("/mutat", "").status, 404);
    assert_eq!(server.client.call("GET", &server.url("/audit"), &[], "").status, 405);
    let paths = || json!(server.logged("refused a request").iter().map(|line| &line["path"]).collect::<Vec<_>>());
    eventually(json!(["/mutat", "/audit"]), paths);
}

#[test]
fn each_port_has_only_its_own_paths_and_methods() {
    let server = capped_server();
    let (tls, plain) = (server.url(""), server.admin_url(""));
    for (origin, path, statuses) in [
        (&tls, "/healthz", [200, 200, 405]),
        (&tls, "/readyz?verbose", [200, 200, 405]),
        (&tls, "/metrics", [404; 3]),
        (&tls, "/validate?timeout=10s", [405, 405, 200]),
        (&tls, "/mutate/labelled", [405, 405, 200]),
        (&tls, "/mutate/", [404; 3]),
        (&plain, "/healthz", [200, 200, 405]),
        (&plain, "/readyz", [200, 200, 405]),
        (&plain, "/metrics", [200, 200, 405]),
        (&plain, "/mutate", [404; 3]),
    ] {
        let status = |(method, body)| server.client.call(method, &format!("{origin}{path}"), &[], body).status;
        assert_eq!([("GET", ""), ("HEAD", ""), ("POST", EXAMPLE)].map(status), statuses, "{origin}{path}");
    }
}
