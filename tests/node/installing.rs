//! The ways in and out.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::common::http::write_certificate;
use crate::common::pods::{CPU_APP, TOLERATING, pod, policy, untouched};
use crate::common::{assert_contains, eventually, run};
use crate::lab::{Lab, OFF_SWITCH};

const POLICIES: &str = "/apis/gpuveil.io/v1alpha1/gpupolicies";

#[test]
#[ignore = "needs a node: tests/node/run"]
fn the_off_switch_and_uninstalling_free_pods_and_keep_policies() {
    let lab = Lab::open();
    assert_contains(&lab.install("--set networkPolicy.enabled=true"), OFF_SWITCH);
    assert_contains(&fs::read_to_string("docs/operations.md").unwrap(), OFF_SWITCH);
    lab.wait_until_enforced("enforce");
    lab.post(POLICIES, &policy("mine", &json!({"runtimeClassName": ""}))).ok();

    lab.run(OFF_SWITCH, "").succeeded();
    eventually(untouched(), || lab.cpu_variables("enforce"));
    lab.helm("upgrade gpuveil deploy/helm/gpuveil --reuse-values");
    lab.wait_until_enforced("enforce");

    lab.helm("uninstall gpuveil --wait");
    eventually(untouched(), || lab.cpu_variables("enforce"));
    lab.try_out("enforce", &pod("p", &[CPU_APP, TOLERATING])).ok();
    let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,\
                 validatingadmissionpolicybindings,deployments,services,resourcequotas,poddisruptionbudgets";
    assert_eq!(lab.kubectl(&format!("get {kinds} -o name")), "");
    assert_eq!(lab.get(&format!("{POLICIES}/mine")).ok()["spec"]["runtimeClassName"], "");
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn the_manifest_installs_through_kustomize_and_applying_it_again_changes_nothing() {
    let lab = Lab::open();
    let overlay = lab.folder.path().join("overlay");
    fs::create_dir_all(overlay.join("deploy")).unwrap();
    for file in ["deploy/install.yaml", "deploy/kustomization.yaml"] {
        fs::copy(file, overlay.join(file)).unwrap();
    }
    // With a user id of the kind that OpenShift assigns.
    let patch = r#"[{"op": "add", "path": "/spec/template/spec/securityContext/runAsUser", "value": 1000680000}]"#;
    let kustomization = json!({
        "resources": ["deploy"],
        "images": [{"name": "gpuveil", "newName": "localhost/gpuveil", "newTag": "test"}],
        "patches": [{"target": {"kind": "Deployment"}, "patch": patch}],
    });
    fs::write(overlay.join("kustomization.yaml"), kustomization.to_string()).unwrap();
    let manifest = lab.run(&format!("kubectl kustomize {}", overlay.display()), "").succeeded().stdout;

    lab.apply(&manifest);
    lab.wait_for_replicas(2);
    lab.wait_until_enforced("enforce");
    assert_eq!(lab.run("kubectl diff -f -", &manifest).succeeded().stdout, "");
    let versions =
        || lab.kubectl("get mutatingwebhookconfigurations,validatingwebhookconfigurations -o jsonpath={..generation}");
    let before = versions();
    lab.apply(&manifest);
    lab.run("kubectl apply --server-side -f -", &manifest).succeeded();
    assert_eq!(versions(), before);
}

/// The test stands in for OpenShift's service CA and for cert-manager, which fill the same Secret.
#[test]
#[ignore = "needs a node: tests/node/run"]
fn a_certificate_from_elsewhere_is_served_and_renewed_without_a_restart() {
    let lab = Lab::open();
    let folder = lab.folder.path().join("issued");
    fs::create_dir(&folder).unwrap();
    let issue = || {
        let (pem, at) = (write_certificate(&folder), folder.display());
        let secret = format!("create secret tls gpuveil-tls --cert {at}/tls.crt --key {at}/tls.key");
        lab.apply(lab.kubectl(&format!("{secret} --dry-run=client -o yaml")));
        pem
    };
    let first = issue();
    lab.install("-f certs/openshift.yaml");
    lab.set_bundles(&first);
    lab.wait_until_enforced("enforce");

    lab.set_bundles(&issue());
    // This makes the kubelet update the volume now, and not within a minute.
    lab.kubectl("annotate pods --all renewed=1");
    let logs = || lab.kubectl("logs -l app.kubernetes.io/name=gpuveil --tail 100");
    eventually(2, || logs().matches("reloaded the certificate").count());
    lab.wait_until_enforced("enforce");
    lab.wait_for_replicas(2);
    assert!(lab.authorities().is_empty());
}

#[test]
#[ignore = "needs a node and GPUVEIL_TEST_BINARY: tests/node/run"]
fn the_optimized_image_is_small() {
    let bytes = fs::metadata(Lab::open().state.join("gpuveil.tar")).unwrap().len();
    println!("the image has {bytes} bytes");
    assert!(bytes < 25_000_000);
}

#[test]
#[ignore = "needs a node: tests/node/run"]
fn the_image_is_one_file() {
    let archive = Lab::open().state.join("gpuveil.tar");
    let list = r#"for layer in $(tar -tf "$0" | grep -E '^[0-9a-f]+\.tar$'); do tar -xOf "$0" "$layer" | tar -t; done"#;
    assert_eq!(run(Command::new("sh").args(["-c", list]).arg(archive), "").succeeded().stdout, "gpuveil\n");
}
