//! Which device files containers really get.

use serde_json::{Value, json};

use crate::common::control_plane::pods;
use crate::common::http::Reply;
use crate::common::pods::{NVD, containers, pod, policy};
use crate::common::{GPUVEIL, assert_contains, eventually, items, yaml};
use crate::lab::Lab;

const IMAGE: &str = "localhost/cuda:test";
/// Prints a line such as `0 1 ctl .`, for the files `/dev/nvidia*`.
const PRINT: &str = r#"ls /dev | sed -n "s/^nvidia//p" | tr "\n" " "; echo ."#;
const NOTHING: &str = ".";
const EVERY_GPU: &str = "0 1 ctl .";
const NVIDIA: &str = "runtimeClassName: nvidia";
const ONE_GPU: &str = "resources: {limits: {nvidia.com/gpu: 1}}";

/// Every container prints its devices, and all but plain init containers then stay.
fn start(lab: &Lab, namespace: &str, mut pod: Value) -> Reply {
    for list in ["initContainers", "containers"] {
        for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let stays = list == "containers" || container["restartPolicy"] == "Always";
            container["image"] = IMAGE.into();
            container["command"] = json!(["sh", "-c", format!("{PRINT}; exec sleep {}", if stays { 600 } else { 0 })]);
        }
    }
    lab.create(namespace, &pod)
}

fn devices(lab: &Lab, namespace: &str, name: &str) -> Value {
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

#[test]
#[ignore = "needs a node: tests/node/run"]
fn containers_see_the_gpus_that_they_were_allocated_and_no_others() {
    let lab = Lab::open();
    let helpers = "initContainers: [{name: init}, {name: sidecar, restartPolicy: Always}]";
    let cpu = [helpers, "containers: [{name: app}]", NVIDIA];
    let greedy = format!("{{name: app, env: [{{name: {NVD}, value: all}}], {ONE_GPU}}}");
    let modest = format!("containers: [{{name: app, {ONE_GPU}}}]");

    start(&lab, "enforce", pod("before", &cpu)).ok();
    start(&lab, "enforce", pod("no-class", &[&modest])).ok();
    assert_eq!(devices(&lab, "enforce", "before"), json!({"init": EVERY_GPU, "sidecar": EVERY_GPU, "app": EVERY_GPU}));
    assert_eq!(devices(&lab, "enforce", "no-class"), json!({"app": NOTHING}));
    lab.run("kubectl -n enforce delete pod no-class --grace-period 1", "").succeeded();

    lab.install("");
    lab.wait_until_enforced("enforce");
    start(&lab, "enforce", pod("cpu", &cpu)).ok();
    assert_eq!(devices(&lab, "enforce", "cpu"), json!({"init": NOTHING, "sidecar": NOTHING, "app": NOTHING}));

    // The commands agree with what the containers have, and find nothing wrong with a real install.
    let scan = lab.run(&format!("{GPUVEIL} scan -A -o json"), "");
    let leaking: Vec<_> = items(&scan.json()["workloads"]).iter().map(|leak| leak["name"].clone()).collect();
    assert_eq!((scan.status, json!(leaking)), (1, json!(["before"])), "{scan:?}");
    assert_contains(&lab.run(&format!("{GPUVEIL} doctor"), "").succeeded().stdout, "has 2 ready endpoints");

    lab.kubectl("taint node node nvidia.com/gpu=present:NoSchedule");
    start(&lab, "plain", pod("stuck", &[&modest])).ok();
    start(&lab, "enforce", pod("greedy", &[helpers, &format!("containers: [{greedy}, {{name: logs}}]")])).ok();
    start(&lab, "enforce", pod("modest", &[&modest])).ok();
    devices(&lab, "enforce", "greedy");
    let script = lab.folder.path().join("debug.json");
    std::fs::write(&script, json!({"env": [{"name": "PRINT", "value": PRINT}]}).to_string()).unwrap();
    let debug = format!("kubectl -n enforce debug greedy -c debug --image {IMAGE} --profile general");
    lab.run(&format!("{debug} --custom {} -- sh -c $(PRINT)", script.display()), "").succeeded();

    let (mut greedy, mut modest) = (devices(&lab, "enforce", "greedy"), devices(&lab, "enforce", "modest"));
    let mut allocations = [greedy["app"].take(), modest["app"].take()].map(|line| line.as_str().unwrap().to_owned());
    allocations.sort();
    assert_eq!(allocations, ["0 ctl .", "1 ctl ."]);
    assert_eq!(greedy, json!({"init": NOTHING, "sidecar": NOTHING, "app": null, "logs": NOTHING, "debug": NOTHING}));
    let stuck = lab.run(&format!("{GPUVEIL} explain -n plain stuck"), "").succeeded().stdout;
    assert_contains(&stuck, "nvidia.com/gpu=present:NoSchedule");
    assert_contains(&stuck, "untolerated taint");
}

/// Pods that get devices without an allocation. Each has the devices that it gets without gpuveil, and with gpuveil
/// the rule that denies it or the devices that it gets.
fn routes() -> Vec<(Value, &'static str, Result<&'static str, &'static str>)> {
    let app =
        |name, fields: &str, more: &str| pod(name, &[&format!("containers: [{{name: app, {fields}}}]"), NVIDIA, more]);
    let limit = |resource: &str, count: &str| format!("resources: {{limits: {{{resource}: '{count}'}}}}");
    let variable = |name: &str, value: &str| format!("env: [{{name: {name}, value: {value}}}]");
    let half = limit("nvidia.com/mig-1g.5gb", "5e18");
    let mut annotated = app("annotation", &variable(NVD, "void"), "");
    annotated["metadata"]["annotations"] = json!({"cdi.k8s.io/x": "nvidia.com/gpu=all"});
    let mount = "volumeMounts: [{name: v, mountPath: /var/run/nvidia-container-devices/all}]";
    vec![
        (app("huge", &limit("nvidia.com/gpu", "1e19"), ""), EVERY_GPU, Err("invalid-request")),
        (app("wrapped", &limit("nvidia.com/gpu", "1e-4294967266"), ""), EVERY_GPU, Err("invalid-request")),
        (app("sum", &format!("{half}}}, {{name: other, {half}"), ""), EVERY_GPU, Err("invalid-request")),
        (
            app("below", "resources: {limits: {kubernetes.io/gpu: 1}, requests: {kubernetes.io/gpu: 0}}", ""),
            EVERY_GPU,
            Err("invalid-request"),
        ),
        (
            app("secret", &format!("{ONE_GPU}, envFrom: [{{secretRef: {{name: old}}}}]"), ""),
            EVERY_GPU,
            Err("env-from-override"),
        ),
        (annotated, EVERY_GPU, Err("device-annotation")),
        (app("mount", mount, "volumes: [{name: v, hostPath: {path: /dev/null}}]"), EVERY_GPU, Err("device-mount")),
        (app("koordinator", &limit("koordinator.sh/gpu", "50"), "nodeName: node"), EVERY_GPU, Ok(NOTHING)),
        (app("aliyun", &limit("aliyun.com/gpu-count", "1"), "nodeName: node"), EVERY_GPU, Ok(NOTHING)),
        (app("swarm", &variable("DOCKER_RESOURCE_GPU", "all"), ""), EVERY_GPU, Ok(NOTHING)),
        (app("none", &variable(NVD, "none"), ""), "ctl .", Ok(NOTHING)),
    ]
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn each_route_that_gives_devices_without_gpuveil_is_denied_or_gives_none_with_it() {
    let lab = Lab::open();
    for namespace in ["plain", "enforce"] {
        let secret = json!({"metadata": {"name": "old"}, "stringData": {NVD: "all"}});
        lab.post(&format!("/api/v1/namespaces/{namespace}/secrets"), &secret).ok();
    }
    lab.install("");
    lab.wait_until_enforced("enforce");
    for (pod, _, outcome) in routes() {
        start(&lab, "plain", pod.clone()).ok();
        match outcome {
            Ok(_) => drop(start(&lab, "enforce", pod).ok()),
            Err(rule) => start(&lab, "enforce", pod).refused(403, &format!("[{rule}]")),
        }
    }
    for (pod, without, outcome) in routes() {
        let name = pod["metadata"]["name"].as_str().unwrap();
        assert_eq!(devices(&lab, "plain", name)["app"], without, "{name}");
        if let Ok(with) = outcome {
            assert_eq!(devices(&lab, "enforce", name)["app"], with, "{name}");
        }
    }

    // A policy that only warns still hides the GPUs.
    lab.apply(policy("default", &yaml("actions: {invalid-request: Warn}")));
    eventually(201, || start(&lab, "enforce", routes().remove(0).0).status);
    assert_eq!(devices(&lab, "enforce", "huge")["app"], NOTHING);
}
