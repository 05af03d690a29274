//! Which policy each object is judged by.

use serde_json::{Value, json};

use crate::common::pods::policy;
use crate::common::{assert_contains, check, yaml};
use crate::repository::{GPU_DEPLOYMENT, Repository, STRAY_POD, column, not_judged};

fn namespace(name: &str, labels: Value) -> String {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}).to_string()
}

fn in_namespace(manifest: &str, namespace: &str) -> String {
    let mut object = yaml(manifest);
    object["metadata"]["namespace"] = namespace.into();
    object.to_string()
}

fn lenient() -> String {
    policy("lenient", &json!({"actions": {"stray-toleration": "Warn"}})).to_string()
}

#[test]
fn each_object_gets_its_namespaces_policy_with_inheritance() {
    let objects = [in_namespace(STRAY_POD, "ci"), in_namespace(STRAY_POD, "ml"), STRAY_POD.into()];
    let repository = Repository::with(&[
        ("a.yaml", &objects.join("\n---\n")),
        ("b.yaml", &in_namespace(GPU_DEPLOYMENT, "ci")),
        (
            "x.yaml",
            &format!("{}\n{}", namespace("ci", json!({"gpuveil.io/policy": "lenient"})), namespace("ci", json!({}))),
        ),
        ("y.yaml", &lenient()),
        ("z.yaml", &policy("default", &json!({"runtimeClassName": "cdi"})).to_string()),
    ]);
    let report = repository.report(".");
    assert_eq!(
        (column(&report["results"], "allowed"), &report["notes"]),
        (json!([true, false, false, true]), &json!([]))
    );
    assert_contains(&report["results"][3]["patch"].to_string(), r#""value":"cdi""#);

    let results = &repository.report("-n ci .")["results"];
    assert_eq!(column(results, "allowed"), json!([true, false, true, true]));
    assert_eq!(column(results, "namespace"), json!(["ci", "ml", "ci", "ci"]));
    assert_eq!(
        column(&repository.report("--policy z.yaml .")["results"], "allowed"),
        json!([false, false, false, true])
    );
    assert_contains(&repository.check("-n A_B .").stderr, "cannot be the name of a namespace");
}

#[test]
fn the_policy_flag_takes_a_file_with_other_objects() {
    let repository = Repository::with(&[("all.yaml", &format!("{STRAY_POD}---\n{}", lenient()))]);
    assert_eq!(repository.check("--policy all.yaml all.yaml").succeeded().stderr, "");
    let without_flag = repository.check("all.yaml");
    assert_eq!(without_flag.status, 1);
    assert_contains(&without_flag.stderr, "note: all.yaml:8: GpuPolicy \"lenient\" is not used");
}

#[test]
fn excluded_and_disabled_namespaces_are_neither_denied_nor_changed() {
    let labels = |mode| json!({"gpuveil.io/mode": mode});
    let pods = ["kube-system", "off", "trial"].map(|name| in_namespace(STRAY_POD, name)).join("\n");
    let input = format!("{pods}\n{}\n{}", namespace("off", labels("disabled")), namespace("trial", labels("audit")));
    let results = &check(&["-o", "json", "-"], input).json()["results"];
    assert_eq!(column(results, "allowed"), json!([true, true, false]));
    assert_eq!(column(results, "excluded"), json!([true, true, null]));
    assert_eq!(results[0]["patch"], json!([]));
}

#[test]
fn an_object_whose_policy_is_missing_or_invalid_is_not_judged() {
    let input =
        format!("{}\n{}", in_namespace(STRAY_POD, "ci"), namespace("ci", json!({"gpuveil.io/policy": "lenient"})));
    let report = check(&["-o", "json", "-"], &input).succeeded().json();
    assert_contains(
        &not_judged(&report)[0],
        "policy-unavailable -: Pod ci/stray: its namespace has the GpuPolicy \"lenient\"",
    );
    let invalid = check(&["-o", "json", "-"], format!("{input}\n{}", lenient().replace("Warn", "Block")));
    assert_eq!((invalid.status, &invalid.json()["results"]), (2, &json!([])));
    assert_contains(&invalid.stderr, "error: -:3: spec.actions.stray-toleration: unknown variant");
}

#[test]
fn two_policies_of_one_name_get_a_note_if_they_differ() {
    let default = |spec| policy("default", &spec).to_string();
    let notes = |second| check(&["-"], format!("{}\n{}", default(json!({"taints": []})), default(second))).stderr;
    assert_eq!(notes(json!({"taints": []})), "");
    assert_contains(&notes(json!({})), "note: -:2: GpuPolicy default differs from an earlier one");
}
