//! Reviews per second, straight at a server with its caches, logs and metrics, against the same server with a
//! handler that does nothing.

use gpuveil::LocalCertificate;
use serde_json::{Value, json};

use crate::common::http::json_routes;
use crate::common::install::Installed;
use crate::common::pods::workload;
use crate::common::{patched, yaml};
use crate::inputs::{captured_review, node, review_in, sized_pod};
use crate::measure::{header, in_parallel, load, median};

const ROUNDS: usize = 3;
/// These run for longer, and get a p99. In a short run that is the time that wrk takes to connect.
const MAIN_ROWS: usize = 2;
const RECONNECT: &str = "a new TLS connection for each";

/// The review as `/validate` gets it.
pub fn mutated(cluster: &Installed, review: &Value) -> Value {
    let mut changed = review.clone();
    changed["request"]["object"] =
        patched(&review["request"]["object"], &cluster.server.review("/mutate", review)["patch"]);
    changed
}

/// What each row is, its path, and its review.
fn rows(cluster: &Installed) -> Vec<(&'static str, &'static str, Value)> {
    let created = captured_review("enforce");
    let admitted = mutated(cluster, &created);
    let stored = &admitted["request"]["object"];
    let edited = |edits: &str| review_in("enforce", &patched(stored, &yaml(edits)), None);
    let update = review_in("enforce", &created["request"]["object"], Some(stored));
    let large = review_in("enforce", &sized_pod("p", 20, 2000), None);

    cluster
        .post("/api/v1/namespaces/enforce/configmaps", &json!({"metadata": {"name": "env"}, "data": {"A": "b"}}))
        .ok();
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}});
    let claim = json!({"metadata": {"name": "gpu"}, "spec": {"devices": {"requests": [request]}}});
    cluster.post("/apis/resource.k8s.io/v1/namespaces/enforce/resourceclaims", &claim).ok();
    let with_gpu = "[{op: add, path: /spec/containers/0/resources, value: {limits: {nvidia.com/gpu: 1}}},
                     {op: add, path: /spec/containers/0/envFrom, value: [{configMapRef: {name: env}}]}]";
    let with_claim = "[{op: add, path: /spec/resourceClaims, value: [{name: gpu, resourceClaimName: gpu}]},
                       {op: add, path: /spec/containers/0/resources, value: {claims: [{name: gpu}]}}]";
    let with_mount = "[{op: add, path: /spec/containers/0/volumeMounts,
                        value: [{name: v, mountPath: /var/run/nvidia-container-devices/all}]}]";
    vec![
        ("a new pod", "/mutate", created.clone()),
        ("a new pod", "/validate", admitted.clone()),
        ("a new pod, logged", "/audit", captured_review("audit")),
        ("a denial, logged", "/validate", edited(with_mount)),
        ("an update", "/mutate", update.clone()),
        ("an update", "/validate", review_in("enforce", stored, Some(stored))),
        ("a Deployment", "/audit", review_in("enforce", &workload("Deployment", &sized_pod("p", 4, 43)), None)),
        ("20 containers", "/mutate", large.clone()),
        ("20 containers", "/validate", mutated(cluster, &large)),
        (RECONNECT, "/mutate", created),
        ("`envFrom`, read live", "/validate", mutated(cluster, &edited(with_gpu))),
        ("a claim, read live", "/mutate", edited(with_claim)),
    ]
}

pub fn run() {
    let cluster = Installed::in_cluster();
    in_parallel(200, |number| drop(cluster.post("/api/v1/nodes", &node(number)).ok()));
    let runtime = gpuveil::server_runtime().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let certificate = LocalCertificate::new(address.ip(), &Default::default()).unwrap();
    let idle = json_routes(|_, _| r#"{"response": {"allowed": true}}"#.into());
    runtime.spawn(gpuveil::serve_port(listener, Some(certificate.served), idle, std::future::pending()));
    let bare_read = cluster.url("/api/v1/namespaces/enforce/configmaps/env");

    header("Review | Size | Path | Reviews/s | p99, ms | Floor, per second | Of the floor");
    for (row, (what, path, review)) in rows(&cluster).into_iter().enumerate() {
        let seconds = if row < MAIN_ROWS { 10 } else { 2 };
        let is_allowed = cluster.server.review(path, &review)["allowed"] == true;
        assert_eq!(is_allowed, !what.contains("denial"), "{what}");
        let flags: &[&str] = if what == RECONNECT { &["-H", "Connection: close"] } else { &[] };
        let floor = || match what.ends_with("read live") {
            true => load(&bare_read, &Value::Null, seconds, &["-H", "Authorization: Bearer admin"]),
            false => load(&format!("https://{address}/"), &review, seconds, flags),
        };
        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| (load(&cluster.server.url(path), &review, seconds, flags), floor())).collect();
        let rate = median(rounds.iter().map(|(ours, _)| ours.per_second).collect());
        let p99 = median(rounds.iter().map(|(ours, _)| ours.p99_ms).collect());
        let p99 = if row < MAIN_ROWS { format!("{p99:.1}") } else { String::new() };
        let floor = median(rounds.iter().map(|(_, floor)| floor.per_second).collect());
        let (size, share) = (review.to_string().len() / 1000, 100.0 * rate / floor);
        println!("| {what} | {size} kB | `{path}` | {rate:.0} | {p99} | {floor:.0} | {share:.0}% |");
    }
}
