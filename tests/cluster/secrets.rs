//! Secrets that are older than the opt-in, which the server learns about without reading them.

use std::thread;

use serde_json::{Value, json};

use crate::common::control_plane::{ADMIN, TENANT};
use crate::common::install::Installed;
use crate::common::pods::{NVD, policy, rules, taking, untouched};
use crate::common::{assert_contains, eventually, yaml};

fn from_secret(name: &str) -> Value {
    taking(&format!("{{secretRef: {{name: {name}}}}}"))
}

/// A namespace with the Secrets `old` and `token`, which then opts in.
fn opt_in_with_secrets(cluster: &Installed, namespace: &str, labels: &str) {
    cluster.namespace(namespace, "", "");
    for (name, key) in [("old", NVD), ("token", "HF_TOKEN")] {
        let secret = json!({"metadata": {"name": name}, "stringData": {key: "all"}});
        cluster.post(&format!("/api/v1/namespaces/{namespace}/secrets"), &secret).ok();
    }
    cluster.patch(&format!("/api/v1/namespaces/{namespace}"), &format!("metadata: {{labels: {labels}}}")).ok();
}

fn assert_only_the_old_secret_is_denied(cluster: &Installed, namespace: &str) {
    opt_in_with_secrets(cluster, namespace, "{gpuveil.io/mode: enforce}");
    eventually(true, || cluster.try_out(namespace, &from_secret("old")).text.contains("[env-from-override]"));
    cluster.try_out(namespace, &from_secret("old")).refused(403, "envFrom takes the Secret \"old\", whose key");
    for name in ["token", "absent"] {
        cluster.try_out(namespace, &from_secret(name)).ok();
    }
}

/// How many Events the API server has been asked to create as a dry run.
fn probes(cluster: &Installed) -> f64 {
    let metrics = cluster.get("/metrics").text;
    let is_probe = |line: &&str| {
        line.starts_with("apiserver_request_total{") && line.contains("dry_run=\"All\"") && line.contains("\"events\"")
    };
    metrics.lines().filter(is_probe).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
#[ignore = "needs a cluster: make test"]
fn an_old_secret_is_denied_and_a_token_is_admitted_also_after_a_reinstall() {
    let mut cluster = Installed::in_cluster();
    assert_only_the_old_secret_is_denied(&cluster, "first");
    cluster.try_out("enforce", &from_secret("in-a-namespace-without-secrets")).ok();

    // Without its policy a probe succeeds and says nothing, which must not pass for a clean Secret.
    cluster.run("kubectl delete validatingadmissionpolicybinding gpuveil-secret-probe", "").succeeded();
    eventually(true, || cluster.try_out("first", &from_secret("old")).text.contains("[lookup-failed]"));
    assert_contains(&cluster.server.process.log(), "did not answer; run helm upgrade");

    cluster.run("helm -n gpuveil-system uninstall gpuveil", "").succeeded();
    eventually(untouched(), || cluster.cpu_variables("enforce"));
    cluster.helm("");
    // The account is a new one, so the server needs a new token, as its new pods would get.
    cluster.server_kubeconfig();
    cluster.server.process.restart();
    assert_only_the_old_secret_is_denied(&cluster, "second");

    cluster.patch("/api/v1/namespaces/second/secrets/old", "data: null").ok();
    eventually(201, || cluster.try_out("second", &from_secret("old")).status);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn audit_mode_and_policy_actions_treat_secrets_as_they_treat_config_maps() {
    let cluster = Installed::in_cluster();
    cluster.apply(policy("lenient", &yaml("actions: {env-from-override: Warn}")));
    opt_in_with_secrets(&cluster, "audited", "{gpuveil.io/mode: audit}");
    opt_in_with_secrets(&cluster, "warned", "{gpuveil.io/mode: enforce, gpuveil.io/policy: lenient}");
    for (namespace, start) in
        [("audited", "gpuveil would deny: [env-from-override]"), ("warned", "[env-from-override]")]
    {
        let outcome = |name| {
            let reply = cluster.try_out(namespace, &from_secret(name));
            (reply.status, reply.warnings.iter().any(|warning| warning.starts_with(start)))
        };
        eventually((201, true), || outcome("old"));
        assert_eq!(outcome("token"), (201, false));
    }

    // No guard keeps a clean answer true in audit mode, so none is kept.
    cluster.patch("/api/v1/namespaces/audited/secrets/token", &format!("stringData: {{{NVD}: all}}")).ok();
    let before = probes(&cluster);
    let warnings = || cluster.try_out("audited", &from_secret("token")).warnings;
    eventually(true, || rules(warnings().iter().map(String::as_str)).contains(&"env-from-override"));
    assert!(probes(&cluster) > before);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn pods_share_a_probe_and_only_the_server_is_answered() {
    let cluster = Installed::in_cluster();
    assert_only_the_old_secret_is_denied(&cluster, "dirty");
    cluster.post("/api/v1/namespaces/enforce/secrets", &json!({"metadata": {"name": "s0"}})).ok();
    let before = probes(&cluster);
    thread::scope(|scope| {
        for number in 0..40 {
            let cluster = &cluster;
            scope.spawn(move || cluster.try_out("enforce", &from_secret(&format!("s{number}"))).ok());
        }
    });
    // A second probe is due if the burst outlasts the first one's answer.
    assert!((1.0..=2.0).contains(&(probes(&cluster) - before)), "{} probes", probes(&cluster) - before);

    cluster.entrust("dirty", TENANT);
    let answers = |user| cluster.send_secret_probe(user, "dirty").warnings.len();
    assert_eq!((answers(TENANT), answers(ADMIN)), (0, 2));
    assert_eq!(cluster.get("/api/v1/events?labelSelector=gpuveil.io/probe").ok()["items"], json!([]));
}
