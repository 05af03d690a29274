//! The chart's monitor, in its own pod.

use serde_json::json;

use crate::common::{GPUVEIL, assert_contains, eventually};
use crate::lab::Lab;

#[test]
#[ignore = "needs a node: tests/node/run"]
fn the_monitor_finds_a_leak_and_takes_none_of_the_servers_calls() {
    let lab = Lab::open();
    lab.install("--set monitor.enabled=true,monitor.interval=1s");
    lab.wait_until_enforced("enforce");
    assert_contains(&lab.run(&format!("{GPUVEIL} doctor"), "").succeeded().stdout, "has 2 ready endpoints");

    let env = json!([{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]);
    let container = json!({"name": "app", "image": "localhost/cuda:test", "command": ["sleep", "600"], "env": env});
    let spec = json!({"runtimeClassName": "nvidia", "containers": [container]});
    lab.create("plain", &json!({"metadata": {"name": "leak"}, "spec": spec})).ok();
    let metrics = || lab.get("/api/v1/namespaces/gpuveil-system/services/gpuveil-monitor:metrics/proxy/metrics").text;
    eventually(true, || {
        metrics().contains("gpuveil_leaking_containers{namespace=\"plain\",certainty=\"certain\"} 1\n")
    });
    let metrics = metrics();
    assert_contains(&metrics, "gpuveil_monitor_passes_total{outcome=\"whole\"}");
    assert!(!metrics.contains("outcome=\"partial\""), "{metrics}");
}
