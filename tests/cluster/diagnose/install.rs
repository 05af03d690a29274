//! What `doctor` finds where gpuveil is installed.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::doctor::{NONE, faults};
use super::*;
use crate::common::control_plane::ADMIN;
use crate::common::install::Installed;
use crate::common::pods::policy;
use crate::common::{assert_contains, eventually};

const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/zz-gpuveil";

fn expired_certificate() -> String {
    let mut parameters = rcgen::CertificateParams::default();
    parameters.not_after = rcgen::date_time_ymd(2020, 1, 1);
    parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()
}

#[test]
#[ignore = "needs a cluster: make test"]
fn doctor_finds_each_fault_of_the_install_and_none_in_a_healthy_one() {
    let mut cluster = Installed::in_cluster();
    let delete = |path: &str| cluster.call(ADMIN, "DELETE", path, &Value::Null).ok();
    cluster.machine("gpu-1", &[EIGHT_GPUS, NVIDIA_TAINT]);
    cluster
        .patch("/api/v1/namespaces/enforce", "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
        .ok();
    for namespace in ["enforce", "audit"] {
        let text = cluster.gpuveil(&format!("doctor -n {namespace}")).succeeded().stdout;
        assert_contains(&text, &format!("A dry-run pod in the namespace {namespace} got the right answer"));
    }
    assert_eq!((faults(&cluster), &cluster.get("/api/v1/pods").ok()["items"]), (vec![], &json!([])));

    cluster.daemon_set("enforce", "exporter", &[&image("nvidia/dcgm-exporter:4", &[]), ANYWHERE]);
    cluster.daemon_set("audit", "exporter", &[&image("nvidia/dcgm-exporter:4", &[]), ANYWHERE]);
    cluster.namespace("gpu-operator", "enforce", "");
    assert_eq!(faults(&cluster), ["stack-enforced", "label-without-effect gpu-operator"]);
    cluster.patch("/api/v1/namespaces/gpu-operator", "metadata: {labels: {gpuveil.io/mode: null}}").ok();
    cluster.apply(policy("default", &yaml("allowUnrequested: [{images: ['nvidia/dcgm-exporter:*']}]")));
    assert_eq!(faults(&cluster), NONE);

    // A taint that one namespace's policy has may be kept from the others on purpose.
    cluster.machine("aks-1", &[EIGHT_GPUS, "taints: [{key: sku, value: gpu, effect: NoSchedule}]"]);
    cluster.run("kubectl apply -f policies/aks.yaml", "").succeeded();
    assert_eq!(faults(&cluster), ["unlisted-taint aks-1"]);
    cluster.namespace("azure", "", "aks");
    assert_contains(
        &cluster.gpuveil("doctor").succeeded().stdout,
        "GPU pods in audit and enforce get no toleration for sku=gpu",
    );
    delete("/api/v1/nodes/aks-1");

    // As a policy from a newer release would be.
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gpupolicies.gpuveil.io";
    let anything = "{type: object, x-kubernetes-preserve-unknown-fields: true}";
    cluster
        .patch(crd, &format!("[{{op: replace, path: /spec/versions/0/schema/openAPIV3Schema, value: {anything}}}]"))
        .ok();
    let policies = "/apis/gpuveil.io/v1alpha1/gpupolicies";
    eventually(201, || cluster.post(policies, &policy("newer", &yaml("actions: {newer-check: Deny}"))).status);
    assert_eq!(faults(&cluster), ["invalid-policy"]);
    delete(&format!("{policies}/newer"));

    let admission = "/apis/admissionregistration.k8s.io/v1";
    for kind in ["validatingadmissionpolicies", "validatingadmissionpolicybindings"] {
        delete(&format!("{admission}/{kind}/gpuveil-secret-probe"));
        assert_eq!(faults(&cluster), ["missing-secret-probe"]);
        cluster.helm("--force-conflicts");
    }

    // The same webhook costs a second call only under a name that sorts after ours.
    for (name, is_named) in [("injector", false), ("zzz-injector", true)] {
        let entry = "{name: inject.example.com, admissionReviewVersions: [v1], sideEffects: None, \
            clientConfig: {service: {namespace: plain, name: absent}}, objectSelector: {matchLabels: {inject: 'yes'}}, \
            rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}";
        let configuration = yaml(&format!("{{metadata: {{name: {name}}}, webhooks: [{entry}]}}"));
        cluster.post(&format!("{admission}/mutatingwebhookconfigurations"), &configuration).ok();
        let text = cluster.gpuveil("doctor").succeeded().stdout;
        assert_eq!(
            text.contains("instead of one, because inject.example.com (in zzz-injector) can"),
            is_named,
            "{text}"
        );
        assert_eq!(text.contains("two calls"), is_named, "{text}");
    }

    let original = cluster.get(MUTATING).ok()["webhooks"][1]["clientConfig"].take();
    let configure = |field: &str, value: Value| {
        let mut config = original.clone();
        json_patch::merge(&mut config, &json!({field: value}));
        cluster
            .call(
                ADMIN,
                "PATCH",
                MUTATING,
                &json!([{"op": "replace", "path": "/webhooks/1/clientConfig", "value": config}]),
            )
            .ok();
    };
    let valid = String::from_utf8(BASE64_STANDARD.decode(original["caBundle"].as_str().unwrap()).unwrap()).unwrap();
    for (bundle, state) in
        [(String::new(), "is empty"), (expired_certificate(), "has expired"), ("text".into(), "holds no certificate")]
    {
        configure("caBundle", BASE64_STANDARD.encode(bundle).into());
        eventually(["bad-ca-bundle mutate.gpuveil.io", "dry-run-failed"], || faults(&cluster));
        assert_contains(&cluster.gpuveil("doctor").stdout, &format!("The caBundle {state}"));
    }
    configure("caBundle", BASE64_STANDARD.encode(expired_certificate() + &valid).into());
    eventually(NONE, || faults(&cluster));

    // With only the audit webhook in use, the dry run does not depend on this Service.
    let about_service = || each(&cluster.gpuveil("doctor -n audit -o json").json()["faults"], "id").join(" ");
    configure("service", json!({"name": "other"}));
    assert_eq!(about_service(), "no-endpoints");
    let service = yaml("{metadata: {name: other}, spec: {clusterIP: None, ports: [{port: 443}]}}");
    cluster.post("/api/v1/namespaces/gpuveil-system/services", &service).ok();
    let slices = "/apis/discovery.k8s.io/v1/namespaces/gpuveil-system/endpointslices";
    let endpoints = |ready| format!("endpoints: [{{addresses: [192.0.2.1], conditions: {{ready: {ready}}}}}]");
    let slice = format!(
        "{{metadata: {{name: a, labels: {{kubernetes.io/service-name: other}}}}, addressType: IPv4, {}}}",
        endpoints(false)
    );
    cluster.post(slices, &yaml(&slice)).ok();
    assert_eq!(about_service(), "no-endpoints");
    cluster.patch(&format!("{slices}/a"), &endpoints(true)).ok();
    assert_eq!(about_service(), "");

    configure("service", original["service"].clone());
    let mut saved = cluster.get(MUTATING).ok();
    saved["metadata"] = json!({"name": "zz-gpuveil"});
    delete(MUTATING);
    eventually(["half-installed", "dry-run-failed"], || faults(&cluster));
    cluster.post(MUTATING.trim_end_matches("/zz-gpuveil"), &saved).ok();
    eventually(NONE, || faults(&cluster));
    cluster.server.process.stop();
    assert_eq!(faults(&cluster), ["dry-run-failed"]);
    assert_contains(&cluster.gpuveil("doctor -n audit").stdout, "the audit is not running");

    cluster
        .run("kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration zz-gpuveil", "")
        .succeeded();
    assert_eq!(faults(&cluster), ["not-registered", "label-without-effect audit enforce"]);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn doctor_names_the_namespaces_whose_gpu_pods_are_unprotected() {
    let cluster = Installed::in_cluster();
    cluster.machine("gpu-1", &[EIGHT_GPUS, NVIDIA_TAINT]);
    for namespace in ["enforce", "audit", "plain", "kube-system"] {
        cluster.running(namespace, "gpu-1", pod("train", &[&app(&[ONE_GPU])]));
    }
    cluster.namespace("shared", "disabled", "");
    for name in ["one", "two"] {
        cluster.running(
            "shared",
            "gpu-1",
            annotated(pod(name, &[&app(&[]), "schedulerName: kai-scheduler"]), "gpu-fraction: '0.5'"),
        );
    }
    cluster.running("default", "gpu-1", pod("web", &[&app(&[])]));
    cluster.create("default", &pod("waiting", &[&app(&[ONE_GPU])])).ok();

    let unprotected =
        |flags| cluster.gpuveil(&format!("doctor -o json {flags}")).succeeded().json()["unprotectedGpuPods"].take();
    assert_eq!(unprotected(""), json!({"audit": 1, "plain": 1, "shared": 2}));
    assert_eq!(unprotected("-n plain"), json!({"plain": 1}));
    assert_contains(&cluster.gpuveil("doctor").stdout, "namespaces that have not opted in: shared and plain.");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_suggestion_never_lowers_a_gpus_per_node_that_is_spelled_out() {
    let cluster = Installed::in_cluster();
    cluster.machine("gpu-1", &["resources: {nvidia.com/gpu: 4}", NVIDIA_TAINT]);
    cluster.namespace("team", "", "team");
    // Each row has the specs of `default` and `team`, and the field in the suggestion for each. The built-in value is 8.
    for (default, team, expected) in [
        ("{}", "{}", json!([4, 4])),
        ("{}", "gpusPerNode: 8", json!([4, 8])),
        ("gpusPerNode: 8", "{}", json!([8, null])),
        ("gpusPerNode: 2", "gpusPerNode: 16", json!([4, 16])),
    ] {
        cluster.apply(policy("default", &yaml(default)));
        cluster.apply(policy("team", &yaml(team)));
        let suggested =
            |flags| cluster.gpuveil(&format!("doctor --suggest -o json {flags}")).json()["spec"]["gpusPerNode"].take();
        assert_eq!(json!(["", "-n team"].map(suggested)), expected, "{default}, {team}");
    }
}
