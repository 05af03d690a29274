//! What containers really print.

use serde_json::{Value, json};

use crate::common::control_plane::pods;
use crate::common::pods::{containers, pod};
use crate::common::{GPUVEIL, assert_contains, eventually, items};
use crate::lab::Lab;

const IMAGE: &str = "localhost/cuda:test";
const PRINT: &str = r#"echo "${NVIDIA_VISIBLE_DEVICES-unset} ${CUDA_VISIBLE_DEVICES-unset}.""#;
const HIDDEN: &str = "void .";

/// Every container prints the two variables, and all but plain init containers then stay.
fn start(lab: &Lab, namespace: &str, name: &str, fields: &[&str]) {
    let mut pod = pod(name, fields);
    for list in ["initContainers", "containers"] {
        for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let stays = list == "containers" || container["restartPolicy"] == "Always";
            container["image"] = IMAGE.into();
            container["command"] = json!(["sh", "-c", format!("{PRINT}; exec sleep {}", if stays { 600 } else { 0 })]);
        }
    }
    lab.create(namespace, &pod).ok();
}

fn printed(lab: &Lab, namespace: &str, name: &str) -> Value {
    let path = format!("{}/{name}", pods(namespace));
    let pod = lab.get(&path).ok();
    let lines = containers(&pod["spec"]).map(|container| {
        let name = container["name"].as_str().unwrap();
        let log = || lab.get(&format!("{path}/log?container={name}"));
        eventually(true, || log().is_ok() && log().text.ends_with(".\n"));
        (name, log().text.trim().to_owned())
    });
    lines.collect()
}

fn ran_under_nvidia_handler(lab: &Lab, namespace: &str, name: &str) -> bool {
    let statuses = || lab.get(&format!("{}/{name}", pods(namespace))).ok()["status"]["containerStatuses"].take();
    eventually(true, || statuses()[0]["containerID"].is_string());
    let id = items(&statuses())[0]["containerID"].as_str().unwrap().replace("containerd://", "");
    lab.state.join("handled").join(id).exists()
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn containers_see_the_gpus_that_they_were_allocated_and_no_others() {
    let lab = Lab::open();
    let cpu = ["initContainers: [{name: init}, {name: sidecar, restartPolicy: Always}]", "containers: [{name: app}]"];
    let greedy =
        "{name: app, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}], resources: {limits: {nvidia.com/gpu: 1}}}";
    let modest = "{name: app, resources: {limits: {nvidia.com/gpu: 1}}}";

    start(&lab, "enforce", "before", &cpu);
    start(&lab, "enforce", "greedy-before", &[&format!("containers: [{greedy}]")]);
    let all = "all unset.";
    assert_eq!(printed(&lab, "enforce", "before"), json!({"init": all, "sidecar": all, "app": all}));
    assert_eq!(printed(&lab, "enforce", "greedy-before"), json!({"app": all}));
    assert!(!ran_under_nvidia_handler(&lab, "enforce", "greedy-before"));
    lab.run("kubectl -n enforce delete pod greedy-before --grace-period 1", "").succeeded();

    lab.install("");
    lab.wait_until_enforced("enforce");
    start(&lab, "enforce", "cpu", &cpu);
    assert_eq!(printed(&lab, "enforce", "cpu"), json!({"init": HIDDEN, "sidecar": HIDDEN, "app": HIDDEN}));

    // The commands agree with what the containers print, and find nothing wrong with a real install.
    let scan = lab.run(&format!("{GPUVEIL} scan -A -o json"), "");
    let leaking: Vec<_> = items(&scan.json()["workloads"]).iter().map(|leak| leak["name"].clone()).collect();
    assert_eq!((scan.status, json!(leaking)), (1, json!(["before"])), "{scan:?}");
    assert_contains(&lab.run(&format!("{GPUVEIL} doctor"), "").succeeded().stdout, "has 2 ready endpoints");

    lab.kubectl("taint node node nvidia.com/gpu=present:NoSchedule");
    start(&lab, "plain", "stuck", &[&format!("containers: [{modest}]")]);
    start(&lab, "enforce", "greedy", &[cpu[0], &format!("containers: [{greedy}, {{name: logs}}]")]);
    start(&lab, "enforce", "modest", &[&format!("containers: [{modest}]")]);
    printed(&lab, "enforce", "greedy");
    let script = lab.folder.path().join("debug.json");
    std::fs::write(&script, json!({"env": [{"name": "PRINT", "value": PRINT}]}).to_string()).unwrap();
    let debug = format!("kubectl -n enforce debug greedy -c debug --image {IMAGE} --profile general");
    lab.run(&format!("{debug} --custom {} -- sh -c $(PRINT)", script.display()), "").succeeded();

    let (mut greedy, mut modest) = (printed(&lab, "enforce", "greedy"), printed(&lab, "enforce", "modest"));
    let mut allocations = [greedy["app"].take(), modest["app"].take()].map(|line| line.as_str().unwrap().to_owned());
    allocations.sort();
    assert_eq!(allocations, ["GPU-0 unset.", "GPU-1 unset."]);
    assert_eq!(greedy, json!({"init": HIDDEN, "sidecar": HIDDEN, "app": null, "logs": HIDDEN, "debug": HIDDEN}));
    assert!(ran_under_nvidia_handler(&lab, "enforce", "greedy") && ran_under_nvidia_handler(&lab, "enforce", "modest"));
    let stuck = lab.run(&format!("{GPUVEIL} explain -n plain stuck"), "").succeeded().stdout;
    assert_contains(&stuck, "nvidia.com/gpu=present:NoSchedule");
    assert_contains(&stuck, "untolerated taint");
}
