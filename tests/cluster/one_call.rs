//! The label with which a pod skips `/validate`.

use serde_json::{Value, json};

use crate::common::control_plane::pods;
use crate::common::eventually;
use crate::common::http::Reply;
use crate::common::install::{GPU_TAINT, Installed};
use crate::common::pods::{CPU_APP, GPU_APP, TOLERATING, pod};
use crate::corpus::pod_specs;

const LABEL: &str = "gpuveil.io/checked";

pub fn is_checked(pod: &Value) -> bool {
    pod["metadata"]["labels"][LABEL] == "true"
}

fn wait_for_calls(cluster: &Installed, calls: usize) {
    eventually(calls == 1, || is_checked(&cluster.try_out("enforce", &pod("p", &[CPU_APP])).ok()));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_clean_pod_takes_one_call_and_the_label_opens_nothing() {
    let cluster = Installed::in_cluster();
    wait_for_calls(&cluster, 1);
    let calls = || {
        ["/mutate", "/validate"].map(|path| cluster.server.metric(&format!("gpuveil_reviews_total{{path=\"{path}\"")))
    };
    let before = calls();
    assert!(is_checked(&cluster.create("enforce", &pod("cpu", &[CPU_APP])).ok()));
    assert!(is_checked(&cluster.create("enforce", &pod("gpu", &[GPU_APP])).ok()));
    assert_eq!(calls(), [before[0] + 2.0, before[1]]);

    let forged = |namespace, fields: &[&str]| {
        let mut pod = pod("p", fields);
        pod["metadata"]["labels"] = json!({LABEL: "true"});
        cluster.try_out(namespace, &pod)
    };
    assert!(is_checked(&forged("enforce", &[CPU_APP]).ok()));
    forged("enforce", &[CPU_APP, TOLERATING]).refused(403, "[stray-toleration]");
    let warned = forged("enforce", &[CPU_APP, "tolerations: [{operator: Exists}]"]);
    assert!(warned.warnings.concat().contains("[incidental-toleration]") && !is_checked(&warned.ok()));
    let many = format!("tolerations: [{}]", vec!["{key: a, operator: Exists}"; 10_001].join(","));
    forged("enforce", &[CPU_APP, &many]).refused(403, "gpuveil cannot read this pod");
    cluster.namespace("lost", "enforce", "missing");
    eventually(true, || forged("lost", &[CPU_APP]).text.contains("[policy-unavailable]"));
    // A cluster without DRA drops this claim after the mutation, and leaves the toleration that it earned.
    assert!(!forged("enforce", &["containers: [{name: app, image: cuda, resources: {claims: [{name: c}]}}]"]).is_ok());

    let add_toleration = "[{op: add, path: /spec/tolerations/-, value: {key: nvidia.com/gpu, operator: Exists}}]";
    cluster.patch(&format!("{}/cpu", pods("enforce")), add_toleration).refused(403, "[stray-toleration]");
    let debug = cluster.run("kubectl -n enforce debug gpu --image cuda --profile sysadmin", "");
    assert!(debug.stderr.contains("[privileged-container]"), "{debug:?}");

    assert_eq!(cluster.server.metric("gpuveil_registered"), 1.0);
    cluster.run("kubectl delete validatingwebhookconfiguration zz-gpuveil", "").succeeded();
    wait_for_calls(&cluster, 2);
    assert_eq!(cluster.server.metric("gpuveil_registered"), 0.0);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn one_call_and_two_give_the_same_pods_warnings_and_denials() {
    let cluster = Installed::in_cluster();
    cluster.node("gpu-1", 4, GPU_TAINT);
    eventually(1.0, || cluster.server.metric(r#"gpuveil_cache_objects{kind="Node"}"#));
    let all = pod_specs();
    let create_all = || all.iter().map(|(_, pod, _)| cluster.try_out("enforce", pod)).collect::<Vec<_>>();
    wait_for_calls(&cluster, 1);
    let with_one = create_all();
    cluster.helm("--set oneCall=false");
    wait_for_calls(&cluster, 2);

    let essence = |reply: &Reply| {
        let mut pod = reply.json();
        let mut labels = pod["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        labels.remove(LABEL);
        json!([
            reply.status,
            reply.warnings,
            pod["message"].take(),
            labels,
            pod["metadata"]["annotations"],
            pod["spec"]
        ])
    };
    for (((origin, ..), one), two) in all.iter().zip(&with_one).zip(create_all()) {
        // The API server lists the faults of an invalid pod in no fixed order.
        assert!((one.status, two.status) == (422, 422) || essence(one) == essence(&two), "{origin}: {one:?} {two:?}");
    }
    let admitted = with_one.iter().filter(|reply| reply.is_ok()).count();
    let checked = with_one.iter().filter(|reply| is_checked(&reply.json())).count();
    println!("{checked} of {admitted} admitted pods took one call");
    assert!(checked > 30 && admitted > checked + 10);
}
