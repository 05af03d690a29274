//! Other webhooks and policies that change pods, before and after ours.

use base64::prelude::{BASE64_STANDARD, Engine};
use gpuveil::LocalCertificate;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::common::control_plane::ControlPlane;
use crate::common::http::{Reply, json_routes};
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, GPU_APP, hidden, pod, untouched, variables};
use crate::common::{eventually, items, yaml};
use crate::one_call::is_checked;

/// Does what the pod's label that is named after the webhook says.
fn mutate(name: &str, body: &str) -> String {
    let request = &serde_json::from_str::<Value>(body).unwrap()["request"];
    let (pod, containers) = (&request["object"], items(&request["object"]["spec"]["containers"]));
    let sidecar = |name| json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": name, "image": "cuda"}}]);
    let set = |field: &str, value| json!([{"op": "add", "path": format!("/spec/containers/0/{field}"), "value": yaml(value)}]);
    let patch = match (pod["metadata"]["labels"][name].as_str().unwrap_or_default(), containers.len()) {
        ("sidecar" | "sidecar-each-round" | "privileged-when-reinvoked", 1) => sidecar("sidecar"),
        ("sidecar-each-round", _) => sidecar("late"),
        ("privileged" | "privileged-when-reinvoked", _) => set("securityContext", "privileged: true"),
        ("gpu", _) => set("resources/limits", "nvidia.com/gpu: '1'"),
        _ => json!([]),
    };
    let patch = BASE64_STANDARD.encode(patch.to_string());
    let response = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    review.to_string()
}

/// Registers a webhook, which runs for as long as the runtime is kept, and waits until the API server calls it.
fn register(cluster: &Installed, name: &str) -> Runtime {
    let runtime = gpuveil::server_runtime().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let certificate = LocalCertificate::new(address.ip(), &Default::default()).unwrap();
    let routes = json_routes(|path, body| mutate(&path[1..], body));
    runtime.spawn(gpuveil::serve_port(listener, Some(certificate.served), routes, std::future::pending()));
    let webhook = json!({
        "name": "other.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "reinvocationPolicy": "IfNeeded",
        "clientConfig": {"url": format!("https://{address}/{name}"), "caBundle": BASE64_STANDARD.encode(certificate.pem)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let all = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.post(all, &json!({"metadata": {"name": name}, "webhooks": [webhook]})).ok();
    eventually(2, || items(&create(cluster, name, "sidecar", CPU_APP).json()["spec"]["containers"]).len());
    runtime
}

fn create(cluster: &Installed, webhook: &str, change: &str, containers: &str) -> Reply {
    let mut pod = pod("p", &[containers]);
    pod["metadata"]["labels"] = json!({webhook: change});
    cluster.try_out("enforce", &pod)
}

#[track_caller]
fn assert_sidecar_is_hidden_and_privileged_denied(cluster: &Installed, name: &str, ways: &[&str]) {
    let with_sidecar = create(cluster, name, "sidecar", CPU_APP).ok();
    assert_eq!(["app", "sidecar"].map(|name| variables(&with_sidecar["spec"], name)), [hidden(), hidden()]);
    ways.iter().for_each(|way| create(cluster, name, way, GPU_APP).refused(403, "[privileged-container]"));
}

const BOTH_ROUNDS: [&str; 2] = ["privileged", "privileged-when-reinvoked"];

#[test]
#[ignore = "needs a cluster: make test"]
fn what_an_earlier_or_a_later_webhook_adds_is_handled_or_denied() {
    let cluster = Installed::in_cluster();
    let _earlier = register(&cluster, "earlier");
    eventually(true, || is_checked(&create(&cluster, "earlier", "sidecar", CPU_APP).ok()));
    assert_sidecar_is_hidden_and_privileged_denied(&cluster, "earlier", &BOTH_ROUNDS);
    let twice = create(&cluster, "earlier", "sidecar-each-round", CPU_APP).ok();
    assert_eq!(variables(&twice["spec"], "late"), hidden());

    // These pods follow the registration at once.
    let _later = register(&cluster, "zzz-later");
    let later = |change| create(&cluster, "zzz-later", change, CPU_APP);
    later("sidecar-each-round").refused(403, "[exposed-container] container \"late\"");
    assert_sidecar_is_hidden_and_privileged_denied(&cluster, "zzz-later", &BOTH_ROUNDS);
    assert!(!is_checked(&later("nothing").ok()));
    assert_eq!(
        later("sidecar").ok()["metadata"]["annotations"]["gpuveil.io/changes"],
        "hide-gpus: app; hide-gpus: sidecar"
    );
    let with_gpu = later("gpu");
    let spec = &with_gpu.ok()["spec"];
    assert_eq!((variables(spec, "app"), &spec["runtimeClassName"]), (untouched(), &json!("nvidia")));
    assert!(items(&spec["tolerations"]).iter().any(|toleration| toleration["key"] == "nvidia.com/gpu"));
    assert_eq!(with_gpu.warnings, [""; 0]);

    cluster.run("kubectl delete mutatingwebhookconfiguration zzz-later", "").succeeded();
    eventually(true, || is_checked(&later("nothing").ok()));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_later_webhook_is_caught_even_by_a_replica_that_has_not_heard_of_it() {
    let cluster = Installed::in_cluster();
    let (replica, relay) = cluster.relayed_replica();
    cluster.route_to(&replica);
    eventually(true, || is_checked(&create(&cluster, "none", "none", CPU_APP).ok()));
    relay.silence_open_connections();
    let _later = register(&cluster, "zzz-later");
    create(&cluster, "zzz-later", "sidecar-each-round", CPU_APP).refused(403, "[exposed-container]");
    assert_sidecar_is_hidden_and_privileged_denied(&cluster, "zzz-later", &BOTH_ROUNDS);
}

/// Kubernetes has these policies in beta from the same release as DRA's general availability.
#[test]
#[ignore = "needs a cluster: make test"]
fn with_dra_what_a_mutating_admission_policy_adds_is_handled_or_denied() {
    let flags =
        "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true";
    let cluster = Installed::on(ControlPlane::start_with(flags), "disabled");
    let privileged = "{op: 'add', path: '/spec/containers/0/securityContext', value: {'privileged': true}}";
    let sidecar = "{op: 'add', path: '/spec/containers/-', value: {'name': 'sidecar', 'image': 'cuda'}}";
    let expression = format!(
        "object.metadata.labels.policy == 'sidecar' && size(object.spec.containers) == 1 ? [JSONPatch{sidecar}] : \
         object.metadata.labels.policy == 'privileged' || \
         (object.metadata.labels.policy == 'privileged-when-reinvoked' && has(object.spec.runtimeClassName)) ? \
         [JSONPatch{privileged}] : []"
    );
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "reinvocationPolicy": "IfNeeded",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    for (plural, spec) in [("policies", policy), ("policybindings", json!({"policyName": "zzz"}))] {
        let all = format!("/apis/admissionregistration.k8s.io/v1beta1/mutatingadmission{plural}");
        cluster.post(&all, &json!({"metadata": {"name": "zzz"}, "spec": spec})).ok();
    }
    eventually((2, true), || {
        let admitted = create(&cluster, "policy", "sidecar", CPU_APP).json();
        (items(&admitted["spec"]["containers"]).len(), is_checked(&admitted))
    });
    assert_sidecar_is_hidden_and_privileged_denied(&cluster, "policy", &BOTH_ROUNDS);
}
