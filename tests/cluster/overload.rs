//! Bursts of pods that need reads from the API server.

use std::thread;

use serde_json::{Value, json};

use crate::common::control_plane::{ControlPlane, pods};
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, denied, pod, review_in, taking};
use crate::common::{eventually, items};

fn at_once<T: Send>(count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    gpuveil::raise_file_limit().unwrap();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(&work)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_burst_shares_its_reads_of_large_config_maps_and_does_not_queue_behind_itself() {
    // With so few seats, these creations fill the queue that a service account's reads would go to.
    let plane = ControlPlane::start_with("--max-requests-inflight 40 --max-mutating-requests-inflight 20");
    let cluster = Installed::on(plane, "disabled");
    for number in 0..4 {
        let large = json!({"metadata": {"name": format!("c{number}")}, "data": {"A": "<".repeat(1_000_000)}});
        cluster.post("/api/v1/namespaces/enforce/configmaps", &large).ok();
    }
    cluster.post("/api/v1/namespaces/enforce/serviceaccounts", &json!({"metadata": {"name": "operator"}})).ok();
    let token = cluster.post("/api/v1/namespaces/enforce/serviceaccounts/operator/token", &json!({})).ok();
    let token = token["status"]["token"].as_str().unwrap();
    cluster
        .run("kubectl create clusterrolebinding o --clusterrole cluster-admin --serviceaccount enforce:operator", "")
        .succeeded();
    let sources: Vec<_> = (0..4).map(|number| format!("{{configMapRef: {{name: c{number}}}}}")).collect();
    let (path, pod) = (format!("{}?dryRun=All", pods("enforce")), taking(&sources.join(", ")));
    eventually(201, || cluster.call(token, "POST", &path, &pod).status);

    let replies = at_once(100, || cluster.call(token, "POST", &path, &pod));
    assert!(replies.iter().all(|reply| reply.is_ok()), "{:?}", replies.iter().find(|reply| !reply.is_ok()));
    assert_eq!(cluster.server.metric(r#"gpuveil_lookups_total{kind="ConfigMap",outcome="timeout"}"#), 0.0);
    assert!(cluster.server.process.peak_mebibytes() < 128.0, "{} MiB", cluster.server.process.peak_mebibytes());
    let metrics = cluster.get("/metrics").text;
    let is_read = |line: &&str| {
        line.starts_with("apiserver_request_total") && line.contains(r#""configmaps""#) && line.contains(r#""GET""#)
    };
    let reads: f64 =
        metrics.lines().filter(is_read).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum();
    assert!((4.0..200.0).contains(&reads), "{reads} reads for 400 look-ups");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn reviews_that_wait_hold_only_their_bodies_and_other_pods_pass_them() {
    let cluster = Installed::in_cluster();
    let mut waiting = taking("{configMapRef: {name: any}}");
    // The view of these is many times as large as their text.
    waiting["spec"]["tolerations"] = vec![json!({}); 1900].into();
    waiting["spec"]["containers"][0]["args"] = json!(["a".repeat(49_000)]);
    let (waiting, ordinary) = (review_in("enforce", &waiting, None), review_in("enforce", &pod("p", &[CPU_APP]), None));
    cluster.api_server.signal("STOP");
    let responses: Vec<Value> = thread::scope(|scope| {
        let burst = scope.spawn(|| at_once(500, || cluster.server.review("/validate", &waiting)));
        while !burst.is_finished() {
            assert!(!items(&cluster.server.review("/mutate", &ordinary)["patch"]).is_empty());
            thread::sleep(std::time::Duration::from_millis(200));
        }
        burst.join().unwrap()
    });
    assert!(responses.iter().all(|response| denied(response) == ["lookup-failed"]));
    assert!(cluster.server.process.peak_mebibytes() < 140.0, "{} MiB", cluster.server.process.peak_mebibytes());
}
