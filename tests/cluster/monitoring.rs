//! `monitor`, the alerts and the dashboard, with a real Prometheus.

use std::fs;
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::common::authorities::REGISTRATIONS;
use crate::common::control_plane::{ADMIN, ControlPlane, pods};
use crate::common::http::{Client, free_port, write_certificate};
use crate::common::install::{GPU_TAINT, managed, route_to};
use crate::common::pods::{CPU_APP, GPU_APP, TOLERATING, pod};
use crate::common::server::Process;
use crate::common::{GPUVEIL, assert_contains, eventually, items, run, yaml};

const ALERTS: &str = include_str!("../../deploy/helm/gpuveil/files/alerts.yaml");
const ON_GPU_NODE: &str = "nodeName: gpu-1";
const ASKS_FOR_ALL: &str = "containers: [{name: app, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]";
const ENABLE_MONITOR: &str = "helm upgrade --install gpuveil deploy/helm/gpuveil -n gpuveil-system --create-namespace --set monitor.enabled=true";

/// A program that answers plain HTTP on loopback.
struct HttpProgram {
    process: Process,
    address: String,
    client: Client,
}

impl HttpProgram {
    /// The flag that takes the address must be the command's last argument.
    fn start(mut command: Command, cluster: &ControlPlane, name: &str) -> Self {
        let (address, folder) = (format!("127.0.0.1:{}", free_port()), cluster.folder.path());
        command.arg(&address).current_dir(folder);
        let client = Client::trusting(&write_certificate(tempfile::tempdir().unwrap().path()));
        Self { process: Process::start(command, &folder.join(format!("{name}.log"))), address, client }
    }

    /// `gpuveil monitor`, with the rights of the chart's account for it.
    fn monitor(cluster: &ControlPlane, interval: &str) -> Self {
        let token =
            cluster.post("/api/v1/namespaces/gpuveil-system/serviceaccounts/gpuveil-monitor/token", &json!({})).ok();
        let token = token["status"]["token"].as_str().unwrap();
        eventually(200, || cluster.call(token, "GET", "/api/v1/namespaces", &Value::Null).status);
        let mut command = Command::new(GPUVEIL);
        command.args(["monitor", "--kubeconfig"]).arg(cluster.kubeconfig("monitor.conf", token));
        command.args(["--interval", interval, "--listen"]);
        Self::start(command, cluster, "monitor")
    }

    /// Prometheus with the chart's alerts, which here fire without their delays. It also scrapes the API server.
    fn prometheus(cluster: &ControlPlane, targets: &[&str]) -> Self {
        let folder = cluster.folder.path();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.yaml"],
            "scrape_configs": [
                {"job_name": "gpuveil", "static_configs": [{"targets": targets}]},
                {
                    "job_name": "api-server",
                    "scheme": "https",
                    "tls_config": {"ca_file": "tls.crt"},
                    "authorization": {"credentials": ADMIN},
                    "metric_relabel_configs": [{"action": "keep", "source_labels": ["__name__"], "regex": ".*rejection.*"}],
                    "static_configs": [{"targets": [cluster.url("").strip_prefix("https://")]}],
                },
            ],
        });
        let rules: Vec<_> = ALERTS.lines().filter(|line| !line.starts_with("    for: ")).collect();
        fs::write(folder.join("alerts.yaml"), rules.join("\n")).unwrap();
        fs::write(folder.join("prometheus.yaml"), config.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yaml", "--storage.tsdb.path=samples", "--web.listen-address"]);
        Self::start(command, cluster, "prometheus")
    }

    fn get(&self, path: &str) -> String {
        self.client.call("GET", &format!("http://{}{path}", self.address), &[], "").text
    }

    /// The series whose lines start like this after `gpuveil_`, sorted, each with the rest of its line.
    fn series(&self, start: &str) -> Vec<String> {
        let (text, start) = (self.get("/metrics"), format!("gpuveil_{start}"));
        let mut series: Vec<_> = text.lines().filter_map(|line| line.strip_prefix(&start)).map(str::to_owned).collect();
        series.sort();
        series
    }

    fn query(&self, query: &str) -> Value {
        let answer = self.get(&format!("/api/v1/query?query={}", utf8_percent_encode(query, NON_ALPHANUMERIC)));
        serde_json::from_str::<Value>(&answer).unwrap_or_default()["data"]["result"].clone()
    }

    /// Each firing alert, with its namespace or fault. Two that depend on this machine's speed are left out.
    fn firing(&self) -> Vec<String> {
        let alerts = self.query(r#"ALERTS{alertstate="firing", alertname!~"GpuveilSlow|GpuveilCallsFailing"}"#);
        let describe = |alert: &Value| {
            let labels = ["alertname", "namespace", "fault"].map(|label| alert["metric"][label].as_str());
            labels.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        let mut firing: Vec<_> = items(&alerts).iter().map(describe).collect();
        firing.sort();
        firing
    }
}

#[test]
#[ignore = "needs promtool: make test"]
fn alerts_fire_when_they_should() {
    run(Command::new("promtool").args(["test", "rules", "tests/cluster/alerts.yaml"]), "").succeeded();
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_pass_lists_pods_and_nodes_once_and_counts_each_container_once() {
    let cluster = ControlPlane::start();
    cluster.node("gpu-1", 8, GPU_TAINT);
    cluster.node("cpu-1", 0, "[]");
    let container = |name: &str, fields: &str| format!("{{name: {name}, image: cuda, {fields}}}");
    let two_routes = "securityContext: {privileged: true}, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]";
    let three = [container("a", two_routes), container("b", two_routes), container("c", "")].join(", ");
    let with_secret =
        container("app", "resources: {limits: {nvidia.com/gpu: 1}}, envFrom: [{secretRef: {name: keys}}]");
    for (namespace, mode) in [("plain", ""), ("audit", "audit"), ("enforce", "enforce"), ("gpu-operator", "")] {
        cluster.namespace(namespace, mode, "");
        cluster.create(namespace, &pod("train", &[GPU_APP, ON_GPU_NODE])).ok();
        cluster.create(namespace, &pod("waiting", &[GPU_APP])).ok();
        cluster.create(namespace, &pod("web", &[ASKS_FOR_ALL, "nodeName: cpu-1"])).ok();
    }
    cluster.create("plain", &pod("three", &[&format!("containers: [{three}]"), ON_GPU_NODE])).ok();
    cluster.create("plain", &pod("secret", &[&format!("containers: [{with_secret}]"), ON_GPU_NODE])).ok();
    cluster.create("enforce", &pod("early", &[ASKS_FOR_ALL, ON_GPU_NODE])).ok();
    cluster.run(ENABLE_MONITOR, "").succeeded();

    let lists = |resource: &str| {
        let (text, resource) = (cluster.get("/metrics").text, format!("resource=\"{resource}\""));
        let is_list = |line: &&str| {
            ["apiserver_request_total{", &resource, "verb=\"LIST\""].iter().all(|part| line.contains(part))
        };
        text.lines().filter(is_list).map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>()
    };
    let before = ["pods", "nodes"].map(lists);
    let mut monitor = HttpProgram::monitor(&cluster, "1h");
    eventually([r#"{outcome="whole"} 1"#], || monitor.series("monitor_passes_total"));
    eventually(before.map(|count| count + 1), || ["pods", "nodes"].map(lists));
    assert_eq!(
        monitor.series("leaking_containers"),
        [
            r#"{namespace="enforce",certainty="likely"} 1"#,
            r#"{namespace="plain",certainty="certain"} 2"#,
            r#"{namespace="plain",certainty="possible"} 1"#
        ]
    );
    assert_eq!(monitor.series("pods_needing_restart"), [r#"{namespace="enforce"} 1"#]);
    assert_eq!(monitor.series("unprotected_gpu_pods"), [r#"{namespace="audit"} 1"#, r#"{namespace="plain"} 2"#]);
    assert_eq!(monitor.series("monitor_unread_objects "), ["1"]);
    let mut faults = monitor.series("faults");
    assert!(faults.contains(&r#"{fault="half-installed"} 0"#.into()), "{faults:?}");
    faults.retain(|series| !series.ends_with(" 0"));
    assert_eq!(faults, [r#"{fault="bad-ca-bundle"} 1"#, r#"{fault="no-endpoints"} 1"#]);

    monitor.process.signal("TERM");
    assert_eq!(monitor.process.child.wait().unwrap().code(), Some(0));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_monitor_that_cannot_see_everything_reports_nothing_as_clean() {
    let cluster = ControlPlane::start();
    cluster.run(ENABLE_MONITOR, "").succeeded();
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/gpuveil-monitor";
    let rules = cluster.get(role).ok()["rules"].to_string();
    let withhold = |resource: &str| cluster.patch(role, &format!("rules: {}", rules.replace(resource, "absent"))).ok();
    let time = |monitor: &HttpProgram| monitor.series("monitor_last_pass_timestamp_seconds ");

    withhold("pods");
    let monitor = HttpProgram::monitor(&cluster, "1s");
    let has_had = |outcome: &str| monitor.series("monitor_passes_total").concat().contains(outcome);
    eventually(true, || has_had("failed"));
    assert_eq!(
        (time(&monitor), monitor.series("faults"), &*monitor.get("/healthz")),
        (vec!["0".into()], vec![], "ok\n")
    );

    withhold("daemonsets");
    eventually(true, || has_had("partial"));
    assert_eq!((time(&monitor), monitor.series("faults").len()), (vec!["0".into()], 2));
    for cause in [r#"cannot list resource \"pods\""#, "You may not list the DaemonSets"] {
        eventually(true, || monitor.process.log().contains(cause));
    }

    withhold("nothing");
    eventually(true, || time(&monitor) != ["0"]);
    let second = run(
        Command::new(GPUVEIL)
            .args(["monitor", "--listen", &monitor.address, "--kubeconfig"])
            .arg(cluster.folder.path().join("admin.conf")),
        "",
    );
    assert_eq!(second.status, 2);
    assert_contains(&second.stderr, "choose another with --listen");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn real_faults_fire_their_alerts_and_every_query_finds_real_metrics() {
    let (cluster, [server]) = managed(&[]);
    cluster.namespace("audit", "audit", "");
    cluster.node("gpu-1", 8, GPU_TAINT);
    // The API server counts a failed call only once there has been one.
    cluster.try_out("enforce", &pod("p", &[CPU_APP])).refused(500, "failed calling webhook");
    route_to(&cluster, &server);
    // An upgrade would undo the route to the server.
    let parts = "--set monitor.enabled=true --show-only templates/monitor-rbac.yaml";
    cluster.apply(
        cluster
            .run(&format!("helm template gpuveil deploy/helm/gpuveil -n gpuveil-system {parts}"), "")
            .succeeded()
            .stdout,
    );
    let monitor = HttpProgram::monitor(&cluster, "1s");
    let prometheus =
        HttpProgram::prometheus(&cluster, &[&format!("127.0.0.1:{}", server.admin_port), &monitor.address]);
    let has_healthy_samples = || items(&prometheus.query("gpuveil_registered == 1 or gpuveil_faults == 0")).len() > 5;
    eventually((true, vec![]), || (has_healthy_samples(), prometheus.firing()));

    cluster.create("default", &pod("leak", &[ASKS_FOR_ALL, ON_GPU_NODE])).ok();
    eventually(["GpuveilLeak default"], || prometheus.firing());
    cluster.call(ADMIN, "DELETE", &format!("{}/leak?gracePeriodSeconds=0", pods("default")), &Value::Null).ok();
    eventually(0, || prometheus.firing().len());

    // One workload's retries in one namespace, and three workloads in another.
    cluster.namespace("retries", "enforce", "");
    let deny = |namespace: &str, name: &str| cluster.create(namespace, &pod(name, &[CPU_APP, TOLERATING])).status;
    eventually(["GpuveilDenialsRising enforce"], || {
        for name in ["a", "b", "c"] {
            assert_eq!([deny("retries", "one"), deny("enforce", name)], [403; 2]);
        }
        prometheus.firing()
    });
    cluster.try_out("audit", &pod("p", &[CPU_APP])).ok();
    cluster.try_out("enforce", &pod("p", &[GPU_APP, "nodeName: none"]));

    cluster.create("enforce", &pod("train", &[GPU_APP, ON_GPU_NODE])).ok();
    cluster.create("default", &pod("train", &[GPU_APP, ON_GPU_NODE])).ok();
    cluster.namespace("late", "", "");
    cluster.create("late", &pod("early", &[CPU_APP, ON_GPU_NODE])).ok();
    cluster.patch("/api/v1/namespaces/late", "metadata: {labels: {gpuveil.io/mode: enforce, gpuveil.io/typo: a}}").ok();
    let mut expected = vec![
        "GpuveilDenialsRising enforce",
        "GpuveilFault bad-label",
        "GpuveilLeak late",
        "GpuveilUnprotectedGpuPods default",
    ];
    eventually(expected.clone(), || prometheus.firing());
    cluster.create("default", &pod("leak", &[ASKS_FOR_ALL, ON_GPU_NODE])).ok();
    assert_every_query_has_an_answer(&prometheus);

    for path in REGISTRATIONS {
        cluster.call(ADMIN, "DELETE", path, &Value::Null).ok();
    }
    expected.retain(|alert| *alert != "GpuveilLeak late");
    expected.extend(["GpuveilNotRegistered", "GpuveilFault not-registered", "GpuveilFault label-without-effect"]);
    expected.extend(["GpuveilLeak default", "GpuveilUnprotectedGpuPods enforce"]);
    expected.sort_unstable();
    eventually(expected, || prometheus.firing());
}

#[track_caller]
fn assert_every_query_has_an_answer(prometheus: &HttpProgram) {
    let dashboard: Value =
        serde_json::from_str(include_str!("../../deploy/helm/gpuveil/files/dashboard.json")).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let mut queries: Vec<_> = targets
        .map(|target| {
            let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "10m").replace("$__range", "1h");
            (query, target["legendFormat"].as_str().unwrap_or_default())
        })
        .collect();
    let alerts = yaml(ALERTS);
    for rule in items(&alerts["groups"]).iter().flat_map(|group| items(&group["rules"])) {
        queries.extend(selectors(rule["expr"].as_str().unwrap()).map(|selector| (selector.to_owned(), "")));
    }
    assert_eq!(queries.len(), 41);

    for (query, legend) in queries {
        let mut first = Value::Null;
        eventually((&query, true), || {
            first = prometheus.query(&query)[0].clone();
            (&query, first["value"][1].as_str().is_some_and(|value| value != "NaN"))
        });
        for label in legend.split("{{").skip(1).map(|rest| rest.split_once("}}").unwrap().0) {
            assert!(first["metric"][label].is_string(), "{query} has no {label}");
        }
    }
}

/// Each metric in an expression, with its label matchers.
fn selectors(expression: &str) -> impl Iterator<Item = &str> {
    let starts = expression.match_indices("gpuveil_").chain(expression.match_indices("apiserver_"));
    starts.map(|(start, _)| {
        let rest = &expression[start..];
        let name = rest.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap();
        if rest[name..].starts_with('{') { &rest[..=rest.find('}').unwrap()] } else { &rest[..name] }
    })
}
