//! `doctor --probe`, on a node whose runtime is sound and on one whose runtime is not.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::control_plane::pods;
use crate::common::server::Process;
use crate::common::{GPUVEIL, Run, assert_contains, eventually, items};
use crate::lab::Lab;

const IMAGE: &str = "localhost/cuda:test";
/// The lab admits only pods of the restricted profile here.
const RESTRICTED: &str = "gpuveil-system";

/// Breaks the lab's runtime until it is dropped. `lab/runtime.py` has the names of the faults.
struct RuntimeFault(PathBuf);

impl RuntimeFault {
    fn plant(lab: &Lab, name: &str) -> Self {
        let path = lab.state.join("runtime-fault");
        fs::write(&path, name).unwrap();
        Self(path)
    }
}

impl Drop for RuntimeFault {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
    }
}

fn probe_pods(lab: &Lab) -> usize {
    items(&lab.get("/api/v1/pods?labelSelector=app.kubernetes.io/name%3Dgpuveil-probe").ok()["items"]).len()
}

#[track_caller]
fn probe(lab: &Lab, arguments: &str) -> Run {
    let run = lab.run(&format!("{GPUVEIL} doctor --probe {arguments}"), "");
    assert_eq!(probe_pods(lab), 0, "{run:?}");
    run
}

/// The exit status, each pod's outcome with how many devices it had, and the faults.
#[track_caller]
fn outcomes(lab: &Lab, image: &str, namespace: &str) -> (i32, Value, Value) {
    let run = probe(lab, &format!("{image} -n {namespace} -o json"));
    let report = run.json();
    let pods = items(&report["pods"]).iter().map(|pod| json!([pod["outcome"], items(&pod["devices"]).len()]));
    (run.status, pods.collect(), items(&report["faults"]).iter().map(|fault| fault["id"].clone()).collect())
}

fn passed() -> (i32, Value, Value) {
    (0, json!([["passed", 0], ["passed", 1]]), json!([]))
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn the_probe_passes_a_sound_node_and_fails_each_broken_one() {
    let lab = Lab::open();
    lab.kubectl("taint node node nvidia.com/gpu=present:NoSchedule");
    assert_eq!(outcomes(&lab, IMAGE, RESTRICTED), passed());
    for (fault, pods, id) in [
        ("ignores-allocations", json!([["passed", 0], ["failed", 2]]), "allocation-ignored"),
        ("ignores-void", json!([["failed", 2], ["passed", 1]]), "void-ignored"),
        ("gives-nothing", json!([["passed", 0], ["failed", 0]]), "allocation-missing"),
    ] {
        let _fault = RuntimeFault::plant(&lab, fault);
        assert_eq!(outcomes(&lab, IMAGE, RESTRICTED), (1, pods, json!([id])), "{fault}");
    }

    let container = json!({"name": "app", "image": IMAGE, "command": ["sleep", "600"], "resources": {"limits": {"nvidia.com/gpu": 2}}});
    lab.create(
        "plain",
        &json!({"metadata": {"name": "busy"}, "spec": {"nodeName": "node", "containers": [container]}}),
    )
    .ok();
    let busy = probe(&lab, &format!("{IMAGE} -n plain")).succeeded().stdout;
    assert_contains(&busy, "passed   A pod with no request had no GPU.\n\nNot seen\n  - No GPU is free");
    assert_eq!(items(&lab.get(&pods("plain")).ok()["items"]).len(), 1);
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn the_probe_runs_where_gpuveil_enforces() {
    let lab = Lab::open();
    lab.install("");
    lab.wait_until_enforced("enforce");
    lab.kubectl("taint node node nvidia.com/gpu=present:NoSchedule");
    assert_eq!(outcomes(&lab, IMAGE, "enforce"), passed());
    let _fault = RuntimeFault::plant(&lab, "ignores-allocations");
    assert_eq!(outcomes(&lab, IMAGE, "enforce").2, json!(["allocation-ignored"]));
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn an_image_that_the_probe_cannot_use_is_named_and_is_no_pass() {
    let lab = Lab::open();
    for (image, outcome, cause) in [
        ("localhost/absent:test", "image-not-pulled", "could not be pulled"),
        ("localhost/UPPER::case", "image-not-pulled", "could not be pulled"),
        ("localhost/gpuveil:test", "no-shell", "has no shell"),
    ] {
        assert_eq!(outcomes(&lab, image, "plain"), (2, json!([[outcome, 0], [outcome, 0]]), json!([])));
        assert_contains(&probe(&lab, &format!("{image} -n plain")).stdout, &format!("The image {image} {cause}"));
    }
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn the_probe_leaves_no_pod_after_a_signal_or_its_time_limit() {
    let lab = Lab::open();
    let fault = RuntimeFault::plant(&lab, "hangs");
    for signal in ["INT", "TERM", "HUP"] {
        let mut command = Command::new(GPUVEIL);
        command.args(["doctor", "--probe", IMAGE, "-n", "plain"]);
        let mut process = Process::start(command, &lab.folder.path().join("probe.log"));
        eventually(2, || probe_pods(&lab));
        process.signal(signal);
        assert_eq!((process.child.wait().unwrap().code(), probe_pods(&lab)), (Some(130), 0), "{signal}");
        assert_contains(&process.log(), "Interrupted. The probe's pods were removed.");
    }
    let late = probe(&lab, &format!("{IMAGE} -n plain --probe-timeout 2s"));
    assert_eq!(late.status, 2);
    assert_contains(&late.stdout, "It did not finish within 2s");

    // The GPUs of the removed pods are free again.
    drop(fault);
    eventually(passed(), || outcomes(&lab, IMAGE, "plain"));
}
