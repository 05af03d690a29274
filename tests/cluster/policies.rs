//! The CRD, and which policy a namespace gets.

use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use crate::common::control_plane::ControlPlane;
use crate::common::control_plane::pods;
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, GPU_APP, hidden, pod, policy, rules, variables};
use crate::common::{assert_contains, eventually, items, yaml};

const POLICIES: &str = "/apis/gpuveil.io/v1alpha1/gpupolicies";

fn ready(cluster: &Installed, name: &str) -> Value {
    let policy = cluster.get(&format!("{POLICIES}/{name}")).ok();
    let condition = &policy["status"]["conditions"][0];
    json!([condition["status"], condition["reason"], condition["observedGeneration"]])
}

/// What the tests' own policies give, unlike the default one.
fn nvidia_only() -> Value {
    json!([["void"], []])
}

fn without_cuda_variable(name: &str) -> Value {
    policy(name, &json!({"setCudaVisibleDevices": false}))
}

#[test]
#[ignore = "needs a cluster: make test"]
fn the_crd_validates_defaults_explains_and_reports() {
    let cluster = Installed::in_cluster();
    for case in items(&yaml(include_str!("../cases/bad-policies.yaml"))) {
        let (bad, expected) = (policy("bad", &case["spec"]), case["server"].as_str().unwrap());
        assert_contains(&cluster.run("kubectl apply -f -", &bad).stderr, expected);
        // A client that asks for no strictness is refused as well.
        cluster.post(&format!("{POLICIES}?fieldValidation=Ignore"), &bad).refused(422, expected);
    }

    let bare = json!({"apiVersion": "gpuveil.io/v1alpha1", "kind": "GpuPolicy", "metadata": {"name": "bare"}});
    let never_inherited =
        "{setCudaVisibleDevices: true, allowUnrequested: [], allowDriverLibraries: [], exceptions: [], actions: {}}";
    assert_eq!(cluster.post(POLICIES, &bare).ok()["spec"], yaml(never_inherited));
    cluster.post(POLICIES, &policy("nulls", &yaml("{taints: [{key: sku, vendor: null}], actions: null}"))).ok();
    cluster.run("kubectl apply --server-side -f policies", "").succeeded();
    cluster.run("kubectl wait --for condition=Ready gpupolicies --all --timeout 60s", "").succeeded();
    eventually(true, || {
        cluster
            .run("kubectl explain gpupolicy.spec.allowUnrequested", "")
            .stdout
            .contains("Labels that the pod must have")
    });

    cluster.patch(&format!("{POLICIES}/bare"), "spec: {runtimeClassName: absent}").ok();
    eventually(json!(["True", "RuntimeClassMissing", 2]), || ready(&cluster, "bare"));
    let table = cluster.run("kubectl get gpupolicy bare", "").stdout;
    let words: Vec<_> = table.split_whitespace().take(10).collect();
    assert_eq!(
        words,
        ["NAME", "READY", "REASON", "RUNTIME-CLASS", "EXPIRY", "AGE", "bare", "True", "RuntimeClassMissing", "absent"]
    );
    cluster.namespace("team", "enforce", "bare");
    let class = || cluster.try_out("team", &pod("p", &[GPU_APP])).json()["spec"]["runtimeClassName"].take();
    assert_eq!(class(), Value::Null);
    cluster.runtime_class("absent");
    eventually(json!(["True", "Valid", 2]), || ready(&cluster, "bare"));
    eventually(json!("absent"), class);

    cluster.run("helm uninstall gpuveil -n gpuveil-system", "").succeeded();
    cluster.get(&format!("{POLICIES}/bare")).ok();
}

#[test]
#[ignore = "needs a cluster: make test"]
fn each_namespace_gets_its_policy_and_follows_edits() {
    let cluster = Installed::in_cluster();
    cluster.post(POLICIES, &without_cuda_variable("team")).ok();
    cluster.namespace("team", "enforce", "team");
    assert_eq!([cluster.cpu_variables("team"), cluster.cpu_variables("enforce")], [nvidia_only(), hidden()]);

    let start = Instant::now();
    cluster.patch(&format!("{POLICIES}/team"), "spec: {setCudaVisibleDevices: true}").ok();
    eventually(hidden(), || cluster.cpu_variables("team"));
    println!("an edit took effect after {:?}", start.elapsed());

    cluster.post(POLICIES, &without_cuda_variable("default")).ok();
    eventually(nvidia_only(), || cluster.cpu_variables("enforce"));
    assert_eq!(cluster.cpu_variables("team"), hidden());
    cluster.run("kubectl delete gpupolicy default", "").succeeded();
    eventually(hidden(), || cluster.cpu_variables("enforce"));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_pod_made_with_its_namespace_and_policy_gets_that_policy() {
    let mut cluster = Installed::in_cluster();
    let make_all = |cluster: &Installed, name: &str| {
        cluster.post(POLICIES, &without_cuda_variable(name)).ok();
        cluster.namespace(name, "enforce", name);
        assert_eq!(cluster.cpu_variables(name), nvidia_only(), "{name}");
    };
    thread::scope(|scope| {
        for thread in 0..8 {
            let cluster = &cluster;
            scope.spawn(move || (0..10).for_each(|round| make_all(cluster, &format!("race-{thread}-{round}"))));
        }
    });

    // Watches usually win that race. Without the rights to watch and to list, the caches stay behind for certain.
    let revoke_last_verb = |cluster: &Installed, verb: &str, index: usize| {
        let patch =
            format!("[{{op: remove, path: /rules/0/verbs/{index}}}, {{op: remove, path: /rules/2/verbs/{index}}}]");
        cluster.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/gpuveil", &patch).ok();
        let may = format!("kubectl auth can-i {verb} namespaces --as system:serviceaccount:gpuveil-system:gpuveil");
        eventually("no\n", || cluster.run(&may, "").stdout);
    };
    revoke_last_verb(&cluster, "watch", 2);
    // The restart ends the open watches, and the server needs one list of each kind to become ready.
    cluster.server.process.restart();
    eventually(200, || cluster.server.admin("/readyz").status);
    revoke_last_verb(&cluster, "list", 1);
    // A list that was under way has ended by the cache's next failure.
    let kinds = ["Namespace", "GpuPolicy", "Node"];
    let failures = |kind| cluster.server.metric(&format!(r#"gpuveil_cache_watch_errors_total{{kind="{kind}"}}"#));
    for (kind, before) in kinds.map(|kind| (kind, failures(kind))) {
        eventually(true, || failures(kind) > before);
    }
    make_all(&cluster, "unseen");
    cluster
        .patch("/api/v1/namespaces/plain", "metadata: {labels: {gpuveil.io/mode: enforce, gpuveil.io/policy: unseen}}")
        .ok();
    eventually(nvidia_only(), || cluster.cpu_variables("plain"));
    cluster.node("unseen", 0, "[]");
    cluster.try_out("enforce", &pod("p", &[GPU_APP, "nodeName: unseen"])).refused(403, "[unbacked-request]");
    for kind in kinds {
        assert!(
            cluster.server.metric(&format!(r#"gpuveil_lookups_total{{kind="{kind}",outcome="found"}}"#)) > 0.0,
            "{kind}"
        );
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_missing_or_undecodable_policy_harms_only_new_pods_of_its_namespaces() {
    let mut cluster = Installed::in_cluster();
    cluster.post(POLICIES, &without_cuda_variable("gone")).ok();
    cluster.namespace("orphan", "enforce", "gone");
    cluster.namespace("orphan-audit", "audit", "gone");
    cluster.create("orphan", &pod("running", &[CPU_APP])).ok();
    cluster.run("kubectl delete gpupolicy gone", "").succeeded();
    let new = pod("p", &[CPU_APP]);
    eventually(403, || cluster.try_out("orphan", &new).status);
    cluster.try_out("orphan", &new).refused(
        403,
        "[policy-unavailable] the namespace \"orphan\" uses the GpuPolicy \"gone\", which does not exist. \
         Ask your cluster admin to create it, or to change the namespace's label gpuveil.io/policy.",
    );
    let audited = cluster.try_out("orphan-audit", &new);
    assert_eq!((audited.status, rules(audited.warnings.iter().map(String::as_str))), (201, vec!["policy-unavailable"]));
    let running = format!("{}/running", pods("orphan"));
    let debugged = cluster
        .patch(&format!("{running}/ephemeralcontainers"), "spec: {ephemeralContainers: [{name: d, image: cuda}]}")
        .ok();
    assert_eq!(variables(&debugged["spec"], "d"), hidden());
    cluster.patch(&running, "metadata: {annotations: {cdi.k8s.io/x: x}}").refused(403, "[device-annotation]");

    // As a later release's CRD might, this one stores what the server cannot read.
    let lax = "[{op: replace, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec, value: {type: object, x-kubernetes-preserve-unknown-fields: true}}]";
    cluster.patch("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gpupolicies.gpuveil.io", lax).ok();
    eventually(201, || cluster.post(POLICIES, &policy("broken", &json!({"taints": "all"}))).status);
    cluster.post(POLICIES, &policy("newer", &json!({"setCudaVisibleDevices": false, "fromALaterRelease": 1}))).ok();
    cluster
        .post(
            POLICIES,
            &json!({"apiVersion": "gpuveil.io/v1alpha1", "kind": "GpuPolicy", "metadata": {"name": "no-spec"}}),
        )
        .ok();
    cluster.server.process.restart();
    eventually(200, || cluster.server.admin("/readyz").status);
    for name in ["broken", "newer", "no-spec"] {
        cluster.namespace(name, "enforce", name);
    }
    cluster.try_out("broken", &new).refused(403, "uses the GpuPolicy \"broken\", which is invalid");
    assert_eq!(
        ["newer", "no-spec", "enforce"].map(|namespace| cluster.cpu_variables(namespace)),
        [nvidia_only(), hidden(), hidden()]
    );
    eventually(json!(["False", "Invalid", 1]), || ready(&cluster, "broken"));
    assert_contains(&cluster.get(&format!("{POLICIES}/broken")).text, "spec.taints: invalid type");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn an_exception_lifts_a_denial_and_runs_out_by_itself() {
    let cluster = Installed::in_cluster();
    cluster.node("open", 4, "[]");
    let runner = pod("runner", &["containers: [{name: dind, image: docker, securityContext: {privileged: true}}]"]);
    eventually(403, || cluster.try_out("enforce", &runner).status);

    let end = time::OffsetDateTime::now_utc() + time::Duration::seconds(12);
    let end = end.format(&time::format_description::well_known::Rfc3339).unwrap();
    // The dates are not quoted, as people type them.
    let entry = "checks: [privileged-container], namespaces: [enforce, audit], images: [docker]";
    let text = format!(
        "apiVersion: gpuveil.io/v1alpha1\nkind: GpuPolicy\nmetadata: {{name: default}}\nspec:\n  exceptions:\n  \
         - {{{entry}, expiresAt: 2021-06-30}}\n  - {{{entry}, expiresAt: {end}}}"
    );
    cluster.run("kubectl apply -f -", text).succeeded();
    eventually(201, || cluster.try_out("enforce", &runner).status);
    assert!(!cluster.try_out("audit", &runner).warnings.concat().contains("would deny"));
    let created = cluster.create("enforce", &runner);
    assert_contains(&created.warnings.concat(), "the policy's exceptions[1] runs out on");
    let spec = created.ok()["spec"].take();
    assert_eq!((variables(&spec, "dind"), &spec["runtimeClassName"]), (hidden(), &Value::Null));
    assert!(!spec["tolerations"].to_string().contains("gpu"), "{spec}");
    let (stored, table) = (format!("{}/runner", pods("enforce")), || cluster.run("kubectl get gpupolicies", "").stdout);
    cluster
        .patch(&stored, "[{op: replace, path: /spec/containers/0/image, value: other}]")
        .refused(403, "[privileged-container]");
    eventually(true, || table().contains("1 run out, 1 within a week"));
    assert!(
        cluster.server.metric(
            r#"gpuveil_findings_total{path="/validate",object="pod",rule="privileged-container",action="Excused"}"#
        ) > 0.0
    );

    let next = json!({"metadata": {"name": "next"}, "spec": runner["spec"]});
    eventually(403, || cluster.try_out("enforce", &next).status);
    cluster.try_out("enforce", &next).refused(403, "the policy's exceptions[1] ran out on");
    eventually(true, || table().contains("2 run out"));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn a_policy_inherits_from_default_unless_an_older_release_filled_it_in() {
    let cluster = Installed::in_cluster();
    // This is an empty policy as the CRD of 0.1.0 stored it.
    let filled_in =
        "{actions: {}, allowUnrequested: [], extraDeviceClasses: [], extraResources: [], runtimeClassName: nvidia,
        setCudaVisibleDevices: true, taints: [{effect: NoSchedule, key: nvidia.com/gpu, vendor: NVIDIA},
        {effect: NoSchedule, key: amd.com/gpu, vendor: AMD}]}";
    for (name, spec) in [("old", filled_in), ("team", "{}")] {
        cluster.post(POLICIES, &policy(name, &yaml(spec))).ok();
        cluster.namespace(name, "enforce", name);
    }
    let gets = |namespace| {
        let spec = cluster.try_out(namespace, &pod("p", &[GPU_APP])).json()["spec"].take();
        let keys = items(&spec["tolerations"]).iter().map(|one| &one["key"]);
        json!([
            keys.filter(|key| !key.to_string().contains("node.kubernetes.io")).collect::<Vec<_>>(),
            spec["runtimeClassName"]
        ])
    };
    let (built_in, inherited) = (json!([["nvidia.com/gpu"], "nvidia"]), json!([["sku"], null]));
    assert_eq!([gets("old"), gets("team")], [built_in.clone(), built_in.clone()]);

    let default = "{taints: [{key: sku}], runtimeClassName: '', allowUnrequested: [{containers: [app]}]}";
    cluster.post(POLICIES, &policy("default", &yaml(default))).ok();
    let start = Instant::now();
    eventually(inherited.clone(), || gets("team"));
    println!("default reached another policy after {:?}", start.elapsed());
    assert_eq!((gets("old"), cluster.cpu_variables("team")), (built_in.clone(), hidden()));

    let upgrade_step =
        include_str!("../../CHANGELOG.md").split("--type merge -p '").nth(1).unwrap().split('\'').next().unwrap();
    cluster.patch(&format!("{POLICIES}/old"), upgrade_step).ok();
    eventually(inherited, || gets("old"));

    let lax = "[{op: replace, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec, value: {type: object, x-kubernetes-preserve-unknown-fields: true}}]";
    cluster.patch("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gpupolicies.gpuveil.io", lax).ok();
    eventually(200, || cluster.patch(&format!("{POLICIES}/default"), "spec: {taints: all}").status);
    eventually(json!(["False", "InvalidDefault", 1]), || ready(&cluster, "team"));
    cluster.try_out("team", &pod("p", &[GPU_APP])).refused(403, "inherits from the invalid GpuPolicy");
    cluster.run("kubectl delete gpupolicy default", "").succeeded();
    eventually(built_in, || gets("team"));

    let node = "status: {runtimeHandlers: [{name: runc}]}";
    cluster.node("k3s", 1, "[]");
    cluster.patch("/api/v1/nodes/k3s/status", node).ok();
    eventually(json!(["True", "HandlerMissing", 1]), || ready(&cluster, "team"));
    assert_eq!(gets("team"), json!([["nvidia.com/gpu"], null]));
}

#[test]
#[ignore = "needs a cluster: make test"]
fn with_dra_a_device_class_serves_an_extended_resource() {
    let cluster = Installed::on(ControlPlane::start_with("--feature-gates=DRAExtendedResource=true"), "disabled");
    cluster.node("dra", 0, "[]");
    cluster.resource_slice("v1", "dra", "gpu.nvidia.com").ok();
    let class = json!({"metadata": {"name": "gpu.nvidia.com"}, "spec": {"extendedResourceName": "nvidia.com/gpu"}});
    cluster.post("/apis/resource.k8s.io/v1/deviceclasses", &class).ok();
    let too_large = pod("p", &[&GPU_APP.replace("gpu: 1", "gpu: 64")]);
    let is_warned = || cluster.try_out("enforce", &too_large).warnings.concat().contains("[unschedulable]");
    eventually(true, is_warned);
    cluster.try_out("enforce", &pod("p", &[GPU_APP, "nodeName: dra"])).refused(403, "has only DRA devices for");
    cluster.run("kubectl delete deviceclass gpu.nvidia.com", "").succeeded();
    eventually(false, is_warned);
}
