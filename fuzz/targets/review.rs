//! Any bytes at the three paths get an answer or a 400, and a patch applies to the pod that was sent.
#![no_main]

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use gpuveil::{Evaluator, Webhook, respond_on_tls_port};
use http::Request;
use http_body_util::{BodyExt, Full};
use prometheus_client::registry::Registry;
use serde_json::Value;
use tokio::runtime::Runtime;

static SERVER: LazyLock<(Runtime, Arc<Webhook>)> = LazyLock::new(|| {
    let webhook = Webhook::new(Evaluator::Standalone(Arc::default()), Default::default(), Registry::default());
    (Runtime::new().unwrap(), webhook)
});

fn post(path: &str, body: Vec<u8>) -> Option<Value> {
    SERVER.0.block_on(async {
        let request = Request::post(path).body(Full::from(body)).unwrap();
        let response = respond_on_tls_port(Arc::clone(&SERVER.1), request, Default::default()).await;
        let status = response.status().as_u16();
        let bytes = response.into_body().collect().await.unwrap().to_bytes();
        assert!(status == 200 || status == 400);
        (status == 200).then(|| serde_json::from_slice::<Value>(&bytes).unwrap()["response"].take())
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(mutated) = post("/mutate", bytes.into()) else { return };
    for path in ["/validate", "/audit"] {
        let response = post(path, bytes.into()).unwrap();
        for warning in response["warnings"].as_array().into_iter().flatten() {
            assert!(!warning.as_str().unwrap().contains(char::is_control));
        }
    }
    let (Some(patch), Ok(mut review)) = (mutated["patch"].as_str(), serde_json::from_slice::<Value>(bytes)) else {
        return;
    };
    let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
    json_patch::patch(&mut review["request"]["object"], &patch).unwrap();
});
