//! `scan -A`, `plan -A` and a pass of `monitor` on a large cluster, against fetching the same pages and reading nothing
//! in them. `GPUVEIL_BENCH_PODS` makes the cluster smaller, in steps of 1,000 pods.

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, ControlPlane};
use crate::common::http::free_port;
use crate::common::pods::workload;
use crate::common::server::Process;
use crate::common::{GPUVEIL, items};
use crate::inputs::{node, node_name, sized_pod};
use crate::measure::{header, in_parallel, median};

static PODS: LazyLock<usize> =
    LazyLock::new(|| std::env::var("GPUVEIL_BENCH_PODS").map_or(50_000, |pods| pods.parse().unwrap()));
const PODS_PER_NODE: usize = 25;
const NAMESPACES: usize = 100;
const REPLICAS: usize = 10;
const ROUNDS: usize = 3;

fn nodes() -> usize {
    *PODS / PODS_PER_NODE
}

/// Half of the workloads have a GPU and a sidecar, a fifth take a ConfigMap, and nothing hides any GPU.
fn pod(number: usize) -> (String, Value) {
    let workload = number / REPLICAS;
    let mut pod = sized_pod(&format!("web-{workload}-5d9-{number}"), 1 + workload % 2, 8);
    pod["metadata"]["labels"] = json!({"app": format!("web-{workload}"), "pod-template-hash": "5d9"});
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("web-{workload}-5d9"), "uid": "1", "controller": true}]);
    pod["spec"]["nodeName"] = node_name(number % nodes()).into();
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
    in_parallel(nodes(), |number| post("/api/v1/nodes", &node(number)));
    in_parallel(*PODS, |number| {
        let (namespace, pod) = pod(number);
        post(&format!("/api/v1/namespaces/{namespace}/pods"), &pod);
        if !number.is_multiple_of(REPLICAS) {
            return;
        }
        let mut template = json!({"metadata": {"name": pod["metadata"]["labels"]["app"]}, "spec": pod["spec"]});
        template["spec"]["nodeName"].take();
        post(&format!("/apis/apps/v1/namespaces/{namespace}/deployments"), &workload("Deployment", &template));
        if let Some(source) = pod.pointer("/spec/containers/0/envFrom/0/configMapRef") {
            post(
                &format!("/api/v1/namespaces/{namespace}/configmaps"),
                &json!({"metadata": source, "data": {"MODE": "fast"}}),
            );
        }
    });
}

/// Gives the bytes that came.
fn bare_list(cluster: &ControlPlane, path: &str) -> usize {
    let (mut token, mut bytes) = (String::new(), 0);
    loop {
        let page = cluster.call(ADMIN, "GET", &format!("{path}?limit=500&continue={token}"), &Value::Null);
        assert!(page.is_ok(), "{page:?}");
        bytes += page.text.len();
        match page.text[..page.text.find("\"items\"").unwrap()].split_once("\"continue\":\"") {
            Some((_, rest)) => token = rest[..rest.find('"').unwrap()].to_owned(),
            None => return bytes,
        }
    }
}

/// The seconds, and the peak memory in MiB.
type Cost = (f64, f64);

/// Runs a command for all namespaces, and also gives its report.
fn report(cluster: &ControlPlane, name: &str) -> (Cost, Value) {
    let (folder, start) = (cluster.folder.path(), Instant::now());
    let mut command = Command::new(GPUVEIL);
    command.args([name, "-A", "-o", "json", "--kubeconfig"]).arg(folder.join("admin.conf")).stdin(Stdio::null());
    let mut child = command.stdout(fs::File::create(folder.join("report.json")).unwrap()).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kibibytes =
            status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
        peak = kibibytes.map_or(peak, |kibibytes| kibibytes / 1024.0);
        thread::sleep(Duration::from_millis(5));
    }
    let seconds = start.elapsed().as_secs_f64();
    ((seconds, peak), serde_json::from_slice(&fs::read(folder.join("report.json")).unwrap()).unwrap())
}

fn scan(cluster: &ControlPlane) -> Cost {
    let (cost, report) = report(cluster, "scan");
    let total = |field| {
        items(&report["namespaces"]).iter().map(|summary| summary[field].as_u64().unwrap() as usize).sum::<usize>()
    };
    assert_eq!((total("pods"), total("leaking")), (*PODS, *PODS * 2 / 5));
    cost
}

fn plan(cluster: &ControlPlane) -> Cost {
    let (cost, report) = report(cluster, "plan");
    let workloads = items(&report["namespaces"]).iter().flat_map(|namespace| items(&namespace["workloads"]));
    let pods: u64 = workloads.map(|workload| workload["pods"].as_u64().unwrap()).sum();
    assert_eq!((pods as usize, &report["summary"]["workloads"]), (*PODS, &json!(*PODS / REPLICAS)));
    cost
}

/// From the start of the program to the end of its first whole pass.
fn monitor(cluster: &ControlPlane) -> Cost {
    let (folder, address, start) = (cluster.folder.path(), format!("127.0.0.1:{}", free_port()), Instant::now());
    let mut command = Command::new(GPUVEIL);
    command.args(["monitor", "--listen", &address, "--kubeconfig"]).arg(folder.join("admin.conf"));
    let mut monitor = Process::start(command, &folder.join("monitor.log"));
    let last_pass = || {
        let metrics = ureq::get(format!("http://{address}/metrics")).call().ok()?.body_mut().read_to_string().ok()?;
        metrics.lines().find_map(|line| line.strip_prefix("gpuveil_monitor_last_pass_timestamp_seconds ")?.parse().ok())
    };
    while last_pass().unwrap_or(0.0) == 0.0 {
        assert!(monitor.child.try_wait().unwrap().is_none(), "the monitor has ended");
        assert!(start.elapsed() < Duration::from_secs(600), "the monitor finishes no pass");
        thread::sleep(Duration::from_millis(20));
    }
    (start.elapsed().as_secs_f64(), monitor.peak_mebibytes())
}

pub fn run() {
    let cluster = ControlPlane::start();
    populate(&cluster);
    let lists = ["/api/v1/nodes", "/api/v1/pods", "/apis/apps/v1/deployments"];
    header("Command | Pods | Nodes | JSON | Bare lists, s | Command, s | Ratio | Peak memory");
    for (name, lists, measure) in [
        ("`scan -A`", &lists[..2], scan as fn(&ControlPlane) -> Cost),
        ("`plan -A`", &lists[..], plan),
        ("a pass of `monitor`", &lists[..2], monitor),
    ] {
        let (mut bare, mut times, mut peak, mut bytes) = (Vec::new(), Vec::new(), 0.0, 0);
        for _ in 0..ROUNDS {
            let start = Instant::now();
            bytes = lists.iter().map(|path| bare_list(&cluster, path)).sum();
            bare.push(start.elapsed().as_secs_f64());
            let (seconds, memory) = measure(&cluster);
            times.push(seconds);
            peak = memory.max(peak);
        }
        let (bare, time, megabytes) = (median(bare), median(times), bytes / 1_000_000);
        let size = format!("{} | {} | {megabytes} MB", *PODS, nodes());
        println!("| {name} | {size} | {bare:.2} | {time:.2} | {:.2} | {peak:.1} MiB |", time / bare);
    }
}
