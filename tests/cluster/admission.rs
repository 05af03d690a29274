//! The server standing alone, behind the API server: what happens to pods over their life.

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, pods};
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, GPU_APP, TOLERATING, hidden, pod, untouched, variables};
use crate::common::{assert_contains, eventually, items};

#[test]
#[ignore = "needs a cluster: make test"]
fn kubectl_debug_gets_no_gpu() {
    let cluster = Installed::standalone();
    cluster.create("enforce", &pod("train", &[GPU_APP])).ok();
    let debug = |flags: &str| cluster.run(&format!("kubectl -n enforce debug train --image cuda {flags}"), "");

    debug("-c first --profile general").succeeded();
    let warning = debug("-c second --profile general --env NVIDIA_VISIBLE_DEVICES=all").succeeded().stderr;
    assert_contains(
        &warning,
        "Warning: [hide-gpus] container \"second\": NVIDIA_VISIBLE_DEVICES=\"all\" will be overridden",
    );
    assert_contains(&debug("-c third --profile sysadmin").stderr, "[privileged-container] container \"third\"");
    // A client may put the new container anywhere in the list.
    let first_in_list = "[{op: add, path: /spec/ephemeralContainers/0, value: {name: fourth, image: cuda}}]";
    let spec = &cluster.patch(&format!("{}/train/ephemeralcontainers", pods("enforce")), first_in_list).ok()["spec"];
    assert_eq!(
        ["first", "second", "fourth", "app"].map(|name| variables(spec, name)),
        [hidden(), hidden(), hidden(), untouched()]
    );
    assert_eq!(items(&spec["ephemeralContainers"]).len(), 3);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_bare_pod_can_be_applied_again() {
    let cluster = Installed::standalone();
    let containers = "containers: [
        {name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: A, value: b}]},
        {name: logs, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: A, value: b}]}]";
    for (name, flag) in [("client", ""), ("server", "--server-side")] {
        let manifest = pod(name, &[containers, "tolerations: [{key: own, operator: Exists}]"]).to_string();
        let apply = |manifest: &str| cluster.run(&format!("kubectl -n enforce apply {flag} -f -"), manifest);
        let stored = || cluster.get(&format!("{}/{name}", pods("enforce"))).ok()["spec"].take();
        apply(&manifest).succeeded();
        let first = stored();
        assert_eq!(["app", "logs"].map(|name| variables(&first, name)), [untouched(), hidden()]);
        for _ in 0..2 {
            apply(&manifest).succeeded();
            assert_eq!(stored()["containers"], first["containers"]);
            assert!(
                items(&first["tolerations"])
                    .iter()
                    .all(|toleration| items(&stored()["tolerations"]).contains(toleration))
            );
        }
        apply(&manifest.replace("cuda", "cuda:2")).succeeded();
        assert_eq!(stored()["containers"][0]["image"], "cuda:2");
        assert_contains(&apply(&manifest.replace("\"b\"", "\"c\"")).stderr, "pod updates may not change fields");
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn an_update_may_add_no_fault_and_an_old_fault_blocks_nothing() {
    let cluster = Installed::standalone();
    let add_toleration =
        |key| format!("[{{op: add, path: /spec/tolerations/-, value: {{key: {key}, operator: Exists}}}}]");
    cluster.create("enforce", &pod("p", &[CPU_APP])).ok();
    let path = format!("{}/p", pods("enforce"));
    cluster.patch(&path, &add_toleration("nvidia.com/gpu")).refused(403, "[stray-toleration] container \"app\"");
    cluster.patch(&path, &add_toleration("other")).ok();

    let mut old =
        pod("old", &[TOLERATING, "containers: [{name: app, image: cuda, securityContext: {privileged: true}}]"]);
    old["metadata"]["finalizers"] = json!(["example.com/keep"]);
    cluster.create("plain", &old).ok();
    cluster.patch("/api/v1/namespaces/plain", "metadata: {labels: {gpuveil.io/mode: enforce}}").ok();
    eventually(403, || cluster.try_out("plain", &pod("new", &[CPU_APP, TOLERATING])).status);
    let path = format!("{}/old", pods("plain"));
    let updated = cluster.patch(&path, "[{op: replace, path: /spec/containers/0/image, value: other}]").ok();
    assert_eq!(variables(&updated["spec"], "app"), untouched());
    cluster.run("kubectl -n plain debug old --image cuda --profile general", "").succeeded();
    cluster.call(ADMIN, "DELETE", &path, &Value::Null).ok();
    cluster.patch(&path, "metadata: {finalizers: null}").ok();
    assert_eq!(cluster.get(&path).status, 404);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn invalid_pods_are_left_to_the_api_server_and_huge_ones_are_judged() {
    let cluster = Installed::standalone();
    for spec in [
        "containers: null",
        "containers: [null, {name: app, image: cuda, env: [null]}], tolerations: [null]",
        "containers: [{name: a, image: cuda}, {name: a, image: cuda}]",
        r#"containers: [{name: "a\n\e", image: cuda}]"#,
        "containers: [{name: app, image: cuda, resources: {requests: {nvidia.com/gpu: -1}}}]",
    ] {
        cluster.try_out("enforce", &pod("p", &[spec])).refused(422, "Pod \"p\" is invalid");
    }

    // Each `<` reaches us as six bytes.
    let mut huge = pod("p", &[CPU_APP]);
    huge["spec"]["containers"][0]["args"] = json!(["<".repeat(2_900_000)]);
    assert_eq!(variables(&cluster.try_out("enforce", &huge).ok()["spec"], "app"), hidden());
    let mut full = pod("p", &[CPU_APP]);
    full["metadata"]["annotations"] = json!({"a": "x".repeat(256 * 1024 - 1)});
    assert_eq!(variables(&cluster.try_out("enforce", &full).ok()["spec"], "app"), hidden());
}
