//! The time that admission adds to a dry-run pod create, against the same job as built-in CEL policies, and
//! against webhooks that do no work.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::post;
use serde_json::json;
use tokio::runtime::Runtime;

use crate::common::control_plane::ControlPlane;
use crate::common::eventually;
use crate::common::install::Installed;
use crate::inputs::{node, review_in, sized_pod};
use crate::measure::{header, in_parallel, in_turns};

const NODES: usize = 200;

/// Gives a new namespace two calls like ours, to a server that reads only the uid. It answers `/mutate` with
/// what the returned cell holds.
fn register_floor(cluster: &Installed, runtime: &Runtime, namespace: &str) -> Arc<Mutex<String>> {
    let answer = |body: String, rest: &str| {
        let uid = &body.split_once(r#""uid":""#).unwrap().1[..36];
        let head = r#""apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview""#;
        (
            [("content-type", "application/json")],
            format!(r#"{{{head},"response":{{"uid":"{uid}","allowed":true{rest}}}}}"#),
        )
    };
    let canned = Arc::new(Mutex::new(String::new()));
    let patch = Arc::clone(&canned);
    let routes = Router::new()
        .route("/mutate", post(async move |body| answer(body, &patch.lock().unwrap())))
        .route("/validate", post(async move |body| answer(body, "")));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let tls = gpuveil::tls::from_folder(cluster.server.folder.path().into(), Default::default());
    runtime.spawn(gpuveil::webhook::serve_tls(listener, runtime.block_on(tls).unwrap(), routes, Default::default()));
    for kind in ["mutating", "validating"] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
        let mut webhook = cluster.get(&format!("{path}/zz-gpuveil")).ok()["webhooks"][0].take();
        webhook["clientConfig"]["service"]["port"] = port.into();
        webhook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        cluster.post(&path, &json!({"metadata": {"name": namespace}, "webhooks": [webhook]})).ok();
    }
    cluster.namespace(namespace, "", "");
    canned
}

pub fn run() {
    let flags =
        "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true";
    let cluster = Installed::on(ControlPlane::start_with(flags), "disabled");
    let runtime = gpuveil::webhook::runtime().unwrap();
    register_floor(&cluster, &runtime, "calls");
    let canned = register_floor(&cluster, &runtime, "floor");
    cluster.apply(include_str!("cel.yaml"));
    cluster.namespace("cel", "", "");
    cluster.patch("/api/v1/namespaces/cel", "metadata: {labels: {peer: cel}}").ok();
    in_parallel(NODES, |number| drop(cluster.post("/api/v1/nodes", &node(number)).ok()));
    eventually(true, || cluster.try_out("cel", &sized_pod("p", 1, 0)).text.contains("void"));

    header(
        "Containers, variables | No admission, ms | Two empty calls add | Floor adds | `enforce` adds | CEL adds | CEL / `enforce` | `audit` adds",
    );
    for (containers, variables, rounds) in [(1, 0, 3000), (4, 43, 2000), (20, 2000, 150)] {
        let pod = sized_pod("p", containers, variables);
        let as_sent = review_in("enforce", &cluster.try_out("plain", &pod).ok(), None);
        let patch = cluster.server.post("/mutate", as_sent.to_string()).ok()["response"]["patch"].take();
        *canned.lock().unwrap() = format!(r#","patchType":"JSONPatch","patch":{patch}"#);
        let [base, others @ ..] =
            in_turns(rounds, ["plain", "calls", "floor", "enforce", "cel", "audit"], |namespace| {
                let reply = cluster.try_out(namespace, &pod);
                let is_changed = matches!(*namespace, "floor" | "enforce" | "cel");
                assert!(reply.is_ok() && reply.text.contains("void") == is_changed, "{reply:?}");
            });
        let [calls, floor, enforce, cel, audit] = others.map(|time| time - base);
        let ratio = cel / enforce;
        println!(
            "| {containers}, {variables} | {base:.2} | {calls:.2} | {floor:.2} | {enforce:.2} | {cel:.2} | {ratio:.2} | {audit:.2} |"
        );
    }
}
