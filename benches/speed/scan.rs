//! `gpuveil scan -A` on a large cluster, against fetching the same pages and reading nothing in them.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, ControlPlane};
use crate::common::{GPUVEIL, items};
use crate::inputs::{node, node_name, sized_pod};
use crate::measure::{header, in_parallel, median};

const PODS: usize = 50_000;
const NODES: usize = 2000;
const NAMESPACES: usize = 100;
const REPLICAS: usize = 10;
const ROUNDS: usize = 3;

/// Half of the workloads have a GPU and a sidecar, a fifth take a ConfigMap, and nothing hides any GPU.
fn pod(number: usize) -> (String, Value) {
    let workload = number / REPLICAS;
    let mut pod = sized_pod(&format!("web-{workload}-5d9-{number}"), 1 + workload % 2, 8);
    pod["metadata"]["labels"] = json!({"app": format!("web-{workload}"), "pod-template-hash": "5d9"});
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("web-{workload}-5d9"), "uid": "1", "controller": true}]);
    pod["spec"]["nodeName"] = node_name(number % NODES).into();
    if workload.is_multiple_of(5) {
        pod["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": format!("web-{workload}")}}]);
    }
    (format!("team-{}", workload % NAMESPACES), pod)
}

fn populate(cluster: &ControlPlane) {
    let post = |path: &str, object: &Value| {
        let reply = cluster.post(path, object);
        assert!(reply.is_ok(), "{reply:?}");
    };
    (0..NAMESPACES).for_each(|number| cluster.namespace(&format!("team-{number}"), "", ""));
    in_parallel(NODES, |number| post("/api/v1/nodes", &node(number)));
    in_parallel(PODS, |number| {
        let (namespace, pod) = pod(number);
        post(&format!("/api/v1/namespaces/{namespace}/pods"), &pod);
        if let Some(source) =
            pod.pointer("/spec/containers/0/envFrom/0/configMapRef").filter(|_| number.is_multiple_of(REPLICAS))
        {
            post(
                &format!("/api/v1/namespaces/{namespace}/configmaps"),
                &json!({"metadata": source, "data": {"MODE": "fast"}}),
            );
        }
    });
}

/// Gives the bytes that came.
fn bare_list(cluster: &ControlPlane, resource: &str) -> usize {
    let (mut token, mut bytes) = (String::new(), 0);
    loop {
        let page = cluster.call(ADMIN, "GET", &format!("/api/v1/{resource}?limit=500&continue={token}"), &Value::Null);
        assert!(page.is_ok(), "{page:?}");
        bytes += page.text.len();
        match page.text[..page.text.find("\"items\"").unwrap()].split_once("\"continue\":\"") {
            Some((_, rest)) => token = rest[..rest.find('"').unwrap()].to_owned(),
            None => return bytes,
        }
    }
}

/// Gives the seconds and the peak memory in MiB.
fn scan(cluster: &ControlPlane) -> (f64, f64) {
    let (folder, start) = (cluster.folder.path(), Instant::now());
    let mut command = Command::new(GPUVEIL);
    command.args(["scan", "-A", "-o", "json", "--kubeconfig"]).arg(folder.join("admin.conf")).stdin(Stdio::null());
    let mut child = command.stdout(fs::File::create(folder.join("scan.json")).unwrap()).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kibibytes =
            status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
        peak = kibibytes.map_or(peak, |kibibytes| kibibytes / 1024.0);
        thread::sleep(Duration::from_millis(5));
    }
    let seconds = start.elapsed().as_secs_f64();
    let report: Value = serde_json::from_slice(&fs::read(folder.join("scan.json")).unwrap()).unwrap();
    let total = |field| {
        items(&report["namespaces"]).iter().map(|summary| summary[field].as_u64().unwrap() as usize).sum::<usize>()
    };
    assert_eq!((total("pods"), total("leaking")), (PODS, PODS * 2 / 5));
    (seconds, peak)
}

pub fn run() {
    let cluster = ControlPlane::start();
    populate(&cluster);
    let (mut bare, mut scans, mut peak, mut bytes) = (Vec::new(), Vec::new(), 0.0, 0);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        bytes = bare_list(&cluster, "nodes") + bare_list(&cluster, "pods");
        bare.push(start.elapsed().as_secs_f64());
        let (seconds, memory) = scan(&cluster);
        scans.push(seconds);
        peak = memory.max(peak);
    }
    let (bare, scan) = (median(bare), median(scans));
    header("Pods | Nodes | JSON | Bare lists, s | `scan -A`, s | Ratio | Peak memory");
    println!(
        "| {PODS} | {NODES} | {} MB | {bare:.2} | {scan:.2} | {:.2} | {peak:.1} MiB |",
        bytes / 1_000_000,
        scan / bare
    );
}
