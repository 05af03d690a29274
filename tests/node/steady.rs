//! Routine upkeep under a steady stream of new pods, of which none may fail or pass unchanged.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, pods};
use crate::common::eventually;
use crate::common::pods::{CPU_APP, TOLERATING, hidden, pod, variables};
use crate::lab::Lab;

const CREATORS: usize = 4;
const LONGEST: Duration = Duration::from_secs(300);

/// Creates pods, which no scheduler takes, and deletes them again. Returns what each got.
fn create_until(lab: &Lab, creator: usize, is_done: &AtomicBool) -> Vec<Value> {
    let start = Instant::now();
    let name = format!("steady-{creator}");
    let pod = pod(&name, &[CPU_APP, "schedulerName: none"]);
    let mut outcomes = Vec::new();
    while !is_done.load(Ordering::Relaxed) && start.elapsed() < LONGEST {
        let reply = lab.create("enforce", &pod);
        outcomes.push(if reply.is_ok() { variables(&reply.json()["spec"], "app") } else { reply.text.into() });
        lab.call(ADMIN, "DELETE", &format!("{}/{name}", pods("enforce")), &Value::Null);
        thread::sleep(Duration::from_millis(40));
    }
    outcomes
}

fn under_load(lab: &Lab, what: &str, upkeep: impl FnOnce() + Send) {
    let is_done = &AtomicBool::new(false);
    let outcomes: Vec<_> = thread::scope(|scope| {
        let creators: Vec<_> =
            (0..CREATORS).map(|creator| scope.spawn(move || create_until(lab, creator, is_done))).collect();
        let outcome = scope.spawn(upkeep).join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
        creators.into_iter().flat_map(|creator| creator.join().unwrap()).collect()
    });
    let wrong: Vec<_> = outcomes.iter().filter(|outcome| **outcome != hidden()).collect();
    println!("{what}: {} pods, {} failed or unchanged", outcomes.len(), wrong.len());
    assert!(wrong.is_empty() && outcomes.len() > 50, "{what}: {:#?}", &wrong[..wrong.len().min(3)]);
}

fn restart(lab: &Lab) {
    lab.kubectl("rollout restart deployment/gpuveil");
    lab.wait_for_replicas(2);
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn no_pod_fails_or_passes_unchanged_through_upkeep() {
    let lab = Lab::open();
    lab.install("");
    lab.wait_until_enforced("enforce");
    let first = lab.authorities();

    under_load(&lab, "a rolling restart", || restart(&lab));
    under_load(&lab, "an upgrade of pods and registration", || {
        lab.install("--set defaultMode=audit");
        lab.wait_for_replicas(2);
    });
    under_load(&lab, "a rollback", || {
        lab.helm("rollback gpuveil --wait");
        lab.wait_for_replicas(2);
    });
    under_load(&lab, "the deletion of both replicas", || {
        lab.kubectl("delete pods --all");
        lab.wait_for_replicas(2);
    });
    assert_eq!(lab.authorities(), first);

    under_load(&lab, "a lost Secret and a restart", || {
        lab.kubectl("delete secret gpuveil-ca");
        restart(&lab);
    });
    let second = lab.authorities();
    assert_eq!((second.len(), &second[0]), (2, &first[0]), "the old CA stays trusted beside the new one");

    under_load(&lab, "two rotations of the CA", || {
        lab.install("--set certificates.caLifetime=1m");
        for _ in 0..2 {
            let signer = lab.authorities().pop().unwrap();
            eventually(true, || !lab.authorities().contains(&signer) && lab.bundles_match_secret());
        }
        thread::sleep(Duration::from_secs(2));
    });
}

#[test]
#[ignore = "needs a node and GPUVEIL_TEST_UPGRADE_FROM: tests/node/run"]
fn an_upgrade_from_an_earlier_release_fails_no_pod_and_keeps_what_is_stored() {
    let lab = Lab::open();
    let (chart, image) =
        (lab.state.join("earlier/deploy/helm/gpuveil"), "image.repository=localhost/earlier,image.tag=test");
    lab.helm(&format!("install gpuveil {} --wait --set {image}", chart.display()));
    lab.wait_until_enforced("enforce");
    lab.set_policy("default", "{allowUnrequested: [{containers: [agent]}], actions: {blind-gpu: Deny}}");
    let stored = || (lab.authorities(), lab.get("/apis/gpuveil.io/v1alpha1/gpupolicies/default").ok()["spec"].take());
    let before = stored();

    // The earlier release leaves a forged label in place, so it must never be the last to see this pod.
    let mut forged = pod("p", &[CPU_APP, TOLERATING]);
    forged["metadata"]["labels"] = json!({"gpuveil.io/checked": "true"});
    let with_forgeries = |arguments: &str| {
        thread::scope(|scope| {
            let change = scope.spawn(|| (lab.helm(arguments), lab.wait_for_replicas(2)));
            while !change.is_finished() {
                assert!(!lab.try_out("enforce", &forged).is_ok());
                thread::sleep(Duration::from_millis(20));
            }
        });
    };
    let upgrade =
        "upgrade gpuveil deploy/helm/gpuveil --reset-then-reuse-values --wait --set image.repository=localhost/gpuveil";
    under_load(&lab, "the upgrade", || with_forgeries(upgrade));
    assert_eq!(lab.try_out("enforce", &pod("p", &[CPU_APP])).ok()["metadata"]["labels"]["gpuveil.io/checked"], "true");
    assert_eq!(stored(), before);
    under_load(&lab, "the rollback", || with_forgeries("rollback gpuveil --wait"));
    assert_eq!(stored(), before);
}
