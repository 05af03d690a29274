//! The alerts and the dashboard, with a real Prometheus.

use std::fs;
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::common::control_plane::ADMIN;
use crate::common::http::free_port;
use crate::common::install::{managed, route_to};
use crate::common::pods::{CPU_APP, GPU_APP, pod};
use crate::common::server::Process;
use crate::common::{eventually, items, run, yaml};

#[test]
#[ignore = "needs promtool: make test"]
fn alerts_fire_when_they_should() {
    run(Command::new("promtool").args(["test", "rules", "tests/cluster/alerts.yaml"]), "").succeeded();
}

#[test]
#[ignore = "needs a cluster: make test"]
fn every_query_of_the_dashboard_and_the_alerts_finds_real_metrics() {
    let (cluster, [server]) = managed(&[]);
    cluster.namespace("audit", "audit", "");
    // The API server counts a failed call only once there has been one.
    cluster.try_out("enforce", &pod("p", &[CPU_APP])).refused(500, "failed calling webhook");
    route_to(&cluster, &server);

    let folder = cluster.folder.path();
    let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [
        {"job_name": "gpuveil", "static_configs": [{"targets": [format!("127.0.0.1:{}", server.admin_port)]}]},
        {
            "job_name": "api-server",
            "scheme": "https",
            "tls_config": {"ca_file": "tls.crt"},
            "authorization": {"credentials": ADMIN},
            "metric_relabel_configs": [{"action": "keep", "source_labels": ["__name__"], "regex": ".*rejection.*"}],
            "static_configs": [{"targets": [cluster.url("").strip_prefix("https://")]}],
        },
    ]});
    fs::write(folder.join("prometheus.yaml"), config.to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = Command::new("prometheus");
    command.args(["--config.file=prometheus.yaml", "--storage.tsdb.path=samples", "--web.listen-address", &address]);
    command.current_dir(folder);
    let _prometheus = Process::start(command, &folder.join("prometheus.log"));

    let dashboard: Value =
        serde_json::from_str(include_str!("../../deploy/helm/gpuveil/files/dashboard.json")).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let mut queries: Vec<_> = targets
        .map(|target| {
            let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "1m").replace("$__range", "1h");
            (query, target["legendFormat"].as_str().unwrap_or_default())
        })
        .collect();
    let alerts = yaml(include_str!("../../deploy/helm/gpuveil/files/alerts.yaml"));
    for rule in items(&alerts["groups"][0]["rules"]) {
        queries.extend(selectors(rule["expr"].as_str().unwrap()).map(|selector| (selector.to_owned(), "")));
    }
    assert_eq!(queries.len(), 21);

    for (query, legend) in queries {
        let url = format!("http://{address}/api/v1/query?query={}", utf8_percent_encode(&query, NON_ALPHANUMERIC));
        let mut first = Value::Null;
        eventually((&query, true), || {
            cluster.try_out("audit", &pod("p", &[CPU_APP]));
            cluster.try_out("enforce", &pod("p", &[GPU_APP, "nodeName: none"]));
            let reply = server.client.call("GET", &url, &[], "");
            first = if reply.is_ok() { reply.json()["data"]["result"][0].clone() } else { Value::Null };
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
