//! The time that admission adds to a dry-run pod create, against the same job as built-in CEL policies. Three
//! floors show where it goes: two calls with no patch, with one that changes nothing, and with ours.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::common::control_plane::ControlPlane;
use crate::common::eventually;
use crate::common::install::Installed;
use crate::floor::Floor;
use crate::inputs::{node, review_in, sized_pod};
use crate::measure::{header, in_parallel, in_turns};

const NODES: usize = 200;
const IDLE_PATCH: &str = r#"[{"op":"add","path":"/kind","value":"Pod"}]"#;

pub fn run() {
    let flags =
        "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true";
    let cluster = Installed::on(ControlPlane::start_with(flags), "disabled");
    let [calls, idle, floor] = ["calls", "idle", "floor"].map(|namespace| Floor::register(&cluster, namespace));
    let _running = [calls.start(""), idle.start(&BASE64_STANDARD.encode(IDLE_PATCH))];
    cluster.apply(include_str!("cel.yaml"));
    cluster.namespace("cel", "", "");
    cluster.patch("/api/v1/namespaces/cel", "metadata: {labels: {peer: cel}}").ok();
    in_parallel(NODES, |number| drop(cluster.post("/api/v1/nodes", &node(number)).ok()));

    header(
        "Containers, variables | No admission, ms | Two calls | + an idle patch | + our patch (floor) | `enforce` | CEL \
         | CEL / `enforce` | CEL / floor | `audit`",
    );
    for (containers, variables, rounds) in [(1, 0, 2500), (4, 43, 1500), (20, 2000, 120)] {
        let pod = sized_pod("p", containers, variables);
        let as_sent = review_in("enforce", &cluster.try_out("plain", &pod).ok(), None);
        let answer = cluster.server.post("/mutate", as_sent.to_string()).ok();
        let _running = floor.start(answer["response"]["patch"].as_str().unwrap());
        let is_right = |namespace: &str| {
            let reply = cluster.try_out(namespace, &pod);
            reply.is_ok() && reply.text.contains("void") == matches!(namespace, "floor" | "enforce" | "cel")
        };
        let namespaces = ["plain", "calls", "idle", "floor", "enforce", "cel", "audit"];
        eventually(true, || namespaces.into_iter().all(is_right));
        let [base, others @ ..] = in_turns(rounds, namespaces, |namespace| assert!(is_right(namespace), "{namespace}"));
        let [calls, idle, floor, enforce, cel, audit] = others.map(|time| time - base);
        let cells = [base, calls, idle, floor, enforce, cel, cel / enforce, cel / floor, audit];
        println!("| {containers}, {variables} | {} |", cells.map(|cell| format!("{cell:.2}")).join(" | "));
    }
}
