//! The API server's CPU time for writes that never reach gpuveil, and that meet the chart's conditions or guards. The floor is
//! a webhook whose one condition is `false`: the API server converts the object for any condition.

use std::fs;

use serde_json::{Value, json};

use crate::common::control_plane::TENANT;
use crate::common::install::Installed;
use crate::inputs::sized_pod;
use crate::measure::{header, median};

const NAMESPACES: [&str; 3] = ["plain", "enforce", "floor"];
const ROUNDS: usize = 15;

pub fn run() {
    let cluster = Installed::in_cluster();
    cluster.namespace("floor", "", "");
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods/status", "secrets"]});
    let webhook = json!({
        "name": "floor.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": cluster.server.url("/validate")},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "floor"}},
        "matchConditions": [{"name": "never", "expression": "false"}],
        "rules": [rule],
    });
    let all = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    cluster.post(all, &json!({"metadata": {"name": "floor"}, "webhooks": [webhook]})).ok();
    for namespace in NAMESPACES {
        cluster.entrust(namespace, TENANT);
        for (name, containers, variables) in [("small", 4, 40), ("large", 20, 2000)] {
            let admitted = cluster.try_out("enforce", &sized_pod("p", containers, variables)).ok();
            cluster.create(namespace, &json!({"metadata": {"name": name}, "spec": admitted["spec"]})).ok();
        }
    }

    let status = json!({"status": {"message": "x"}});
    let secret = json!({"metadata": {"name": "s"}, "stringData": {"a": "b".repeat(1_040_000)}});
    header("Write | Baseline, CPU ms | `enforce` adds | The floor adds");
    for (what, method, path, body, count) in [
        ("the status of a pod of 4 containers", "PATCH", "pods/small/status", &status, 200),
        ("the status of a pod of 20", "PATCH", "pods/large/status", &status, 15),
        ("a Secret of 1 MiB", "POST", "secrets", &secret, 20),
    ] {
        let cost = |namespace| cpu_milliseconds(&cluster, method, &format!("{namespace}/{path}"), body, count);
        let rounds: Vec<_> = (0..ROUNDS).map(|_| NAMESPACES.map(cost)).collect();
        let [ours, floor] =
            [1, 2].map(|column| median(rounds.iter().map(|row| 100.0 * (row[column] / row[0] - 1.0)).collect()));
        println!("| {what} | {:.1} | {ours:.0}% | {floor:.0}% |", median(rounds.iter().map(|row| row[0]).collect()));
    }
}

fn cpu_milliseconds(cluster: &Installed, method: &str, path: &str, body: &Value, count: usize) -> f64 {
    let so_far = || {
        let threads = fs::read_dir(format!("/proc/{}/task", cluster.api_server.child.id())).unwrap();
        let statistics = threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
        statistics.map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6).sum::<f64>()
    };
    let (path, before) = (format!("/api/v1/namespaces/{path}?dryRun=All"), so_far());
    (0..count).for_each(|_| assert!(cluster.call(TENANT, method, &path, body).is_ok()));
    (so_far() - before) / count as f64
}
