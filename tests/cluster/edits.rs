//! Edits of policies and namespaces that land between a pod's two calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, TOLERATING, denied, pod, review_in};
use crate::common::{eventually, patched};

fn mutated(cluster: &Installed, pod: &Value) -> Value {
    patched(pod, &cluster.server.review("/mutate", &review_in("enforce", pod, None))["patch"])
}

fn denials(cluster: &Installed, pod: &Value) -> String {
    denied(&cluster.server.review("/validate", &review_in("enforce", pod, None))).join(" ")
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_pod_that_was_mutated_just_before_an_edit_is_admitted_but_not_for_long() {
    let cluster = Installed::in_cluster();
    let renamed = "containers: [{name: app, image: cuda, resources: {limits: {example.com/card: 1}}}]";
    let (cpu, renamed) = (pod("p", &[CPU_APP]), pod("p", &[renamed]));
    let mut last = Value::Null;
    for (pod, before) in [
        (&cpu, "setCudaVisibleDevices: false"),
        (&renamed, "extraResources: [example.com/card]"),
        (&cpu, "allowUnrequested: [{containers: [app]}]"),
    ] {
        let usual = mutated(&cluster, pod)["spec"].take();
        cluster.set_policy("default", before);
        eventually(true, || mutated(&cluster, pod)["spec"] != usual);
        last = mutated(&cluster, pod);
        cluster.set_policy("default", "{}");
        eventually(usual, || mutated(&cluster, pod)["spec"].take());
        assert_eq!(denials(&cluster, &last), "", "{before}");
    }
    eventually("exposed-container stray-toleration", || denials(&cluster, &last));

    // What changes no pod takes effect at once.
    let stray = mutated(&cluster, &pod("p", &[CPU_APP, TOLERATING]));
    cluster.set_policy("default", "actions: {stray-toleration: Ignore}");
    eventually("", || denials(&cluster, &stray));
    cluster.set_policy("default", "setCudaVisibleDevices: false");
    eventually(true, || mutated(&cluster, &cpu)["spec"]["containers"][0]["env"][1].is_null());
    assert_eq!(denials(&cluster, &stray), "stray-toleration");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn no_pod_is_denied_while_policies_and_labels_change_under_load() {
    let cluster = Installed::in_cluster();
    cluster.helm("--set oneCall=false");
    cluster.set_policy("shared", "allowUnrequested: [{containers: [app]}]");
    let is_done = AtomicBool::new(false);
    let create = || {
        let replies = std::iter::repeat_with(|| cluster.try_out("enforce", &pod("p", &[CPU_APP])));
        replies.take_while(|_| !is_done.load(Ordering::Relaxed)).take(20_000).collect::<Vec<_>>()
    };
    let replies: Vec<_> = thread::scope(|scope| {
        let creators = [(); 6].map(|()| scope.spawn(create));
        let pause = || thread::sleep(Duration::from_millis(100));
        for round in 0..10 {
            cluster.set_policy("default", &format!("setCudaVisibleDevices: {}", round % 2 == 1));
            for labels in ["policy: shared", "policy: null", "mode: audit", "mode: enforce"] {
                pause();
                cluster.patch("/api/v1/namespaces/enforce", &format!("metadata: {{labels: {{gpuveil.io/{labels}}}}}"));
            }
            pause();
        }
        is_done.store(true, Ordering::Relaxed);
        creators.into_iter().flat_map(|creator| creator.join().unwrap()).collect()
    });
    let failed: Vec<_> = replies.iter().filter(|reply| !reply.is_ok()).collect();
    assert!(failed.is_empty() && replies.len() > 100, "{} of {}: {:?}", failed.len(), replies.len(), failed.first());
}
