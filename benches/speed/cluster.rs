//! The time that admission adds to a dry-run pod create, against a floor and against the same job as
//! built-in CEL policies.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use axum::routing::post;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::common::control_plane::ControlPlane;
use crate::common::eventually;
use crate::common::install::{GPU_TAINT, Installed};
use crate::common::pods::review;
use crate::{median, sized_pod};

const NODES: usize = 1000;

/// For the namespace `floor`: two calls like ours, to a server that reads only the uid and answers
/// `/mutate` with the patch in `canned`.
fn register_floor(cluster: &Installed, runtime: &Runtime, canned: Arc<Mutex<Value>>) {
    let answer = |body: String, mut response: Value| {
        response["uid"] = body.split_once(r#""uid":""#).unwrap().1[..36].into();
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        ([("content-type", "application/json")], review.to_string())
    };
    let routes = Router::new()
        .route("/mutate", post(async move |body| answer(body, canned.lock().unwrap().clone())))
        .route("/validate", post(async move |body| answer(body, json!({"allowed": true}))));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let tls =
        runtime.block_on(gpuveil::tls::from_folder(cluster.server.folder.path().into(), Default::default())).unwrap();
    runtime.spawn(gpuveil::webhook::serve_tls(listener, tls, routes, Default::default()));
    for kind in ["mutating", "validating"] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
        let mut webhook = cluster.get(&format!("{path}/zz-gpuveil")).ok()["webhooks"][0].take();
        webhook["clientConfig"]["service"]["port"] = port.into();
        webhook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": "floor"}});
        cluster.post(&path, &json!({"metadata": {"name": "floor"}, "webhooks": [webhook]})).ok();
    }
    cluster.namespace("floor", "", "");
}

pub fn run() {
    let flags =
        "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true";
    let cluster = Installed::on(ControlPlane::start_with(flags), "disabled");
    let (runtime, canned) = (Runtime::new().unwrap(), Arc::default());
    register_floor(&cluster, &runtime, Arc::clone(&canned));
    cluster.apply(include_str!("cel.yaml"));
    cluster.namespace("cel", "", "");
    cluster.patch("/api/v1/namespaces/cel", "metadata: {labels: {peer: cel}}").ok();
    for number in 0..NODES {
        cluster.node(&format!("node-{number}"), 8, GPU_TAINT);
    }
    eventually(true, || cluster.try_out("cel", &sized_pod("p", 1, 0)).text.contains("void"));

    println!(
        "\n| Containers, variables | No admission, ms | `audit` adds | `enforce` adds | Floor adds | CEL adds | CEL / `enforce` |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (containers, variables, rounds) in [(1, 0, 1500), (4, 43, 1000), (20, 2000, 100)] {
        let pod = sized_pod("p", containers, variables);
        let as_sent = cluster.try_out("plain", &pod).ok();
        *canned.lock().unwrap() =
            cluster.server.post("/mutate", review(&as_sent, None).to_string()).ok()["response"].take();
        let mut samples = ["plain", "audit", "enforce", "floor", "cel"].map(|namespace| (namespace, Vec::new()));
        for _ in 0..rounds {
            for (namespace, times) in &mut samples {
                let start = Instant::now();
                let reply = cluster.try_out(namespace, &pod);
                times.push(start.elapsed().as_secs_f64() * 1000.0);
                assert!(
                    reply.is_ok() && reply.text.contains("void") != matches!(*namespace, "plain" | "audit"),
                    "{reply:?}"
                );
            }
        }
        let [base, others @ ..] = samples.map(|(_, times)| median(times));
        let [audit, enforce, floor, cel] = others.map(|time| time - base);
        println!(
            "| {containers}, {variables} | {base:.2} | {audit:.2} | {enforce:.2} | {floor:.2} | {cel:.2} | {:.1} |",
            cel / enforce
        );
    }
    println!("\nPeak memory with {NODES} nodes: {:.1} MiB", cluster.server.process.peak_mebibytes());
}
