//! When gpuveil is down, and when the API server is.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, pods};
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, GPU_APP, hidden, pod, policy, review, review_in, taking, variables, workload};
use crate::common::server::Server;
use crate::common::{assert_contains, eventually, patched, run};

#[test]
#[ignore = "needs a cluster: make test"]
fn without_the_server_only_new_pods_of_enforcing_namespaces_wait() {
    let mut cluster = Installed::in_cluster();
    let mut kept = pod("kept", &[CPU_APP]);
    kept["metadata"]["finalizers"] = json!(["example.com/keep"]);
    cluster.create("enforce", &kept).ok();
    cluster.server.process.stop();

    let new = pod("new", &[CPU_APP]);
    cluster.create("enforce", &new).refused(500, "failed calling webhook \"mutate.gpuveil.io\"");
    for namespace in ["audit", "plain", "kube-system", "gpuveil-system"] {
        cluster.create(namespace, &new).ok();
    }
    cluster
        .patch(&format!("{}/new", pods("audit")), "[{op: add, path: /spec/tolerations/-, value: {operator: Exists}}]")
        .ok();
    cluster.post("/apis/apps/v1/namespaces/enforce/deployments", &workload("Deployment", &new)).ok();

    let path = format!("{}/kept", pods("enforce"));
    cluster.patch(&path, "{metadata: {labels: {a: b}, annotations: {a: b}}, spec: {activeDeadlineSeconds: 60}}").ok();
    cluster.patch(&format!("{path}/status"), "status: {phase: Running}").ok();
    cluster.call(ADMIN, "DELETE", &path, &Value::Null).ok();
    cluster.patch(&path, "metadata: {finalizers: null}").ok();
    assert_eq!(cluster.get(&path).status, 404);

    cluster.server.process.restart();
    eventually(201, || cluster.try_out("enforce", &new).status);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn without_the_api_server_it_serves_from_its_caches_backs_off_and_recovers() {
    let mut cluster = Installed::in_cluster();
    let policies = "/apis/gpuveil.io/v1alpha1/gpupolicies";
    cluster.post(policies, &policy("team", &json!({"setCudaVisibleDevices": false}))).ok();
    cluster.namespace("ml", "enforce", "team");
    eventually(1.0, || cluster.server.metric(r#"gpuveil_cache_objects{kind="GpuPolicy"}"#));
    let namespaces = cluster.get("/api/v1/namespaces").ok()["items"].as_array().unwrap().len();
    eventually(namespaces as f64, || cluster.server.metric(r#"gpuveil_cache_objects{kind="Namespace"}"#));

    // First it hangs, and then it is gone.
    cluster.api_server.signal("STOP");
    let pinned = review(&pod("p", &[GPU_APP, "nodeName: gpu-9"]), None);
    assert_eq!(cluster.server.review("/validate?timeout=2s", &pinned)["allowed"], false);
    assert_eq!(cluster.server.metric(r#"gpuveil_lookups_total{kind="Node",outcome="timeout"}"#), 1.0);
    cluster.plane.api_server.stop();

    let cpu = pod("p", &[CPU_APP]);
    let env = |cluster: &Installed| {
        variables(&patched(&cpu, &cluster.server.review("/mutate", &review(&cpu, None))["patch"])["spec"], "app")
    };
    let pauses = |cluster: &Installed| -> Vec<_> {
        let failures = cluster.server.logged("watch failed").into_iter().filter(|line| line["kind"] == "Node");
        failures.map(|line| line["retry_ms"].as_u64().unwrap()).collect()
    };
    eventually(true, || pauses(&cluster).contains(&5000));
    assert!(pauses(&cluster).len() < 16, "{:?}", pauses(&cluster));
    assert_eq!((cluster.server.admin("/readyz").status, env(&cluster)), (200, json!([["void"], []])));
    let pinned = cluster.server.review("/validate?timeout=2s", &pinned);
    assert_contains(
        pinned["status"]["message"].as_str().unwrap(),
        "\"gpu-9\", which could not be read to check it. Try again",
    );
    let mut stranger = review(&cpu, None);
    stranger["request"]["namespace"] = "unknown".into();
    assert_contains(
        cluster.server.review("/validate?timeout=2s", &stranger)["status"]["message"].as_str().unwrap(),
        "[lookup-failed] the namespace",
    );

    cluster.plane.api_server.restart();
    cluster.wait_until_ready();
    eventually(200, || cluster.patch(&format!("{policies}/team"), "spec: {setCudaVisibleDevices: true}").status);
    eventually(hidden(), || cluster.cpu_variables("ml"));
    cluster.node("late", 1, "[]");
    eventually(1.0, || cluster.server.metric(r#"gpuveil_cache_objects{kind="Node"}"#));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn when_connections_go_silent_no_pod_is_denied_and_the_caches_show_their_age_and_heal() {
    let cluster = Installed::in_cluster();
    let (replica, relay) = cluster.relayed_replica();
    let reading = review_in("enforce", &taking("{configMapRef: {name: a}}, {secretRef: {name: b}}"), None);
    eventually(true, || replica.review("/validate", &reading)["allowed"] == true);
    let cpu = pod("p", &[CPU_APP]);
    let mutated =
        |server: &Server| patched(&cpu, &server.review("/mutate", &review_in("enforce", &cpu, None))["patch"]);
    let edited = json!([["void"], []]);

    relay.silence_open_connections();
    cluster.set_policy("default", "setCudaVisibleDevices: false");
    assert_eq!(replica.review("/validate", &reading)["allowed"], true);
    // One replica has seen the edit and mutates a pod, and the other has not and validates it.
    eventually(edited.clone(), || variables(&mutated(&cluster.server)["spec"], "app"));
    assert_eq!(replica.review("/validate", &review_in("enforce", &mutated(&cluster.server), None))["allowed"], true);

    let age = || replica.metric(r#"gpuveil_cache_age_seconds{kind="GpuPolicy"}"#);
    eventually(true, || age() >= 10.0);
    assert_eq!(variables(&mutated(&replica)["spec"], "app"), hidden());
    eventually(edited, || variables(&mutated(&replica)["spec"], "app"));
    assert!(age() < 10.0);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn the_caches_follow_a_restore_of_etcd() {
    let mut cluster = Installed::in_cluster();
    let [data, backup] = ["etcd", "backup"].map(|name| cluster.folder.path().join(name));
    cluster.etcd.signal("STOP");
    run(Command::new("cp").arg("-a").args([&data, &backup]), "").succeeded();
    cluster.etcd.signal("CONT");
    (0..300).for_each(|number| cluster.namespace(&format!("n{number}"), "", ""));
    cluster.set_policy("default", "setCudaVisibleDevices: false");
    eventually(json!([["void"], []]), || cluster.cpu_variables("enforce"));

    cluster.plane.api_server.stop();
    cluster.plane.etcd.stop();
    fs::remove_dir_all(&data).unwrap();
    fs::rename(backup, data).unwrap();
    cluster.plane.etcd.restart();
    cluster.plane.api_server.restart();
    cluster.wait_until_ready();
    eventually(hidden(), || cluster.cpu_variables("enforce"));
    eventually(true, || cluster.server.metric(r#"gpuveil_cache_objects{kind="Namespace"}"#) < 20.0);
}
