//! The time that admission adds to a dry-run pod create, against the same job as built-in CEL policies.

use std::time::Instant;

use crate::common::control_plane::ControlPlane;
use crate::common::eventually;
use crate::common::install::{GPU_TAINT, Installed};
use crate::{median, sized_pod};

const NODES: usize = 1000;

pub fn run() {
    let flags =
        "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true";
    let cluster = Installed::on(ControlPlane::start_with(flags), "disabled");
    cluster.apply(include_str!("cel.yaml"));
    cluster.namespace("cel", "", "");
    cluster.patch("/api/v1/namespaces/cel", "metadata: {labels: {peer: cel}}").ok();
    for number in 0..NODES {
        cluster.node(&format!("node-{number}"), 8, GPU_TAINT);
    }
    eventually(true, || cluster.try_out("cel", &sized_pod("p", 1, 0)).text.contains("void"));

    println!(
        "\n| Pod | No admission, ms | `enforce` adds | `audit` adds | CEL adds | CEL / `enforce` |\n|---|---|---|---|---|---|"
    );
    for (containers, variables, rounds) in [(1, 0, 1500), (4, 43, 1000), (20, 2000, 100)] {
        let pod = sized_pod("p", containers, variables);
        let mut samples = ["plain", "enforce", "audit", "cel"].map(|namespace| (namespace, Vec::new()));
        for _ in 0..rounds {
            for (namespace, times) in &mut samples {
                let start = Instant::now();
                let reply = cluster.try_out(namespace, &pod);
                times.push(start.elapsed().as_secs_f64() * 1000.0);
                assert!(reply.is_ok(), "{reply:?}");
            }
        }
        let [base, enforce, audit, cel] = samples.map(|(_, times)| median(times));
        let [enforce, audit, cel] = [enforce, audit, cel].map(|time| time - base);
        println!(
            "| {containers} containers, {variables} variables | {base:.2} | {enforce:.2} | {audit:.2} | {cel:.2} | {:.1} |",
            cel / enforce
        );
    }
    let own = |what| cluster.server.metric(&format!("gpuveil_review_duration_seconds_{what}"));
    println!(
        "\nInside gpuveil, with {NODES} nodes known, the mean review took {:.3} ms.",
        1000.0 * own("sum") / own("count")
    );
}
