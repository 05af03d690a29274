//! The time that admission adds to a dry-run pod create, against the same job as built-in CEL policies.

use std::time::Duration;

use serde_json::Value;

use crate::common::cases::corpus_pods;
use crate::common::control_plane::ControlPlane;
use crate::common::eventually;
use crate::common::install::Installed;
use crate::common::relay::Relay;
use crate::floor::Floor;
use crate::inputs::{node, review_in, sized_pod};
use crate::measure::{header, in_parallel, in_turns, median};

const NODES: usize = 200;
/// The containers and variables of each pod, and its rounds.
const SIZES: [(usize, usize, usize); 3] = [(1, 0, 2500), (4, 43, 1500), (20, 2000, 120)];

pub fn run() {
    let flags =
        "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true";
    let cluster = Installed::on(ControlPlane::start_with(flags), "disabled");
    cluster.apply(include_str!("cel.yaml"));
    cluster.namespace("cel", "", "");
    cluster.patch("/api/v1/namespaces/cel", "metadata: {labels: {peer: cel}}").ok();
    in_parallel(NODES, |number| drop(cluster.post("/api/v1/nodes", &node(number)).ok()));
    sized_pods(&cluster);
    real_pods(&cluster);
    across_a_network(&cluster);
}

/// The median milliseconds of a create in the namespace `plain`, and what each of these namespaces adds to that.
fn added<const N: usize>(cluster: &Installed, pod: &Value, rounds: usize, namespaces: [&str; N]) -> [f64; N] {
    let is_right = |namespace: &str| {
        let reply = cluster.try_out(namespace, pod);
        reply.is_ok() && reply.text.contains("void") == matches!(namespace, "floor" | "enforce" | "cel")
    };
    eventually(true, || namespaces.into_iter().all(is_right));
    let mut times = in_turns(rounds, namespaces, |namespace| assert!(is_right(namespace), "{namespace}"));
    let base = times[0];
    times[1..].iter_mut().for_each(|time| *time -= base);
    times
}

fn row(label: String, cells: &[f64]) {
    println!("| {label} | {} |", cells.iter().map(|cell| format!("{cell:.2}")).collect::<Vec<_>>().join(" | "));
}

fn takes_one_call(cluster: &Installed, pod: &Value) -> bool {
    cluster.try_out("enforce", pod).text.contains("gpuveil.io/checked")
}

/// The floor is a webhook that gives our patch without reading the pod. Each webhook takes turns with CEL alone, because
/// the calls of another would keep the API server's code for webhooks in the CPU's caches, and favour it over CEL.
fn sized_pods(cluster: &Installed) {
    let floor = Floor::register(cluster, "floor");
    header("Containers, variables | Baseline, ms | `audit` | `enforce` | CEL | CEL / `enforce` | CEL / floor");
    for (containers, variables, rounds) in SIZES {
        let pod = sized_pod("p", containers, variables);
        eventually(true, || takes_one_call(cluster, &pod));
        let as_sent = review_in("enforce", &cluster.try_out("plain", &pod).ok(), None);
        let answer = cluster.server.post("/mutate", as_sent.to_string()).ok();
        let _running = floor.start(answer["response"]["patch"].as_str().unwrap());
        let [[_, audit, _], [base, enforce, cel], [_, floor, cel_beside_floor]] =
            ["audit", "enforce", "floor"].map(|namespace| added(cluster, &pod, rounds, ["plain", namespace, "cel"]));
        row(
            format!("{containers}, {variables}"),
            &[base, audit, enforce, cel, cel / enforce, cel_beside_floor / floor],
        );
    }
}

/// Only the pods that both admit are timed.
fn real_pods(cluster: &Installed) {
    let namespaces = ["plain", "enforce", "cel"];
    let is_admitted = |pod: &Value, namespace: &str| cluster.try_out(namespace, pod).is_ok();
    let admitted: Vec<_> =
        corpus_pods().into_iter().map(|(_, pod, _)| pod).filter(|pod| is_admitted(pod, "enforce")).collect();
    let with_one_call = admitted.iter().filter(|pod| takes_one_call(cluster, pod)).count();
    let time = |pod| in_turns(31, namespaces, |namespace| assert!(is_admitted(pod, namespace)));
    let times: Vec<_> = admitted.iter().filter(|pod| is_admitted(pod, "cel")).map(time).collect();
    let [enforce, cel] = [1, 2].map(|column| median(times.iter().map(|row| row[column] - row[0]).collect()));
    header("Real pod specs admitted | With one call | Also admitted by CEL | `enforce`, ms | CEL | CEL / `enforce`");
    row(format!("{} | {with_one_call} | {}", admitted.len(), times.len()), &[enforce, cel, cel / enforce]);
}

fn across_a_network(cluster: &Installed) {
    let relay = Relay::to(cluster.server.port, Duration::from_millis(2));
    header("With 2 ms on the way: calls | Containers | `enforce`, ms | CEL | CEL / `enforce`");
    for calls in [2, 1] {
        cluster.helm(&format!("--set server.port={},oneCall={}", relay.port, calls == 1));
        for (containers, variables, rounds) in SIZES {
            let pod = sized_pod("p", containers, variables);
            eventually(calls == 1, || takes_one_call(cluster, &pod));
            let [_, enforce, cel] = added(cluster, &pod, rounds / 3, ["plain", "enforce", "cel"]);
            row(format!("{calls} | {containers}"), &[enforce, cel, cel / enforce]);
        }
    }
}
