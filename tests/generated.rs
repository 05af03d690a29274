//! Files that repeat what the code knows. `UPDATE=1 cargo test --test generated` rewrites those in the chart.

mod common;

use std::collections::BTreeSet;
use std::fs;

use gpuveil::{CHECK_IDS, CHECKS, EXCLUDED_NAMESPACES, Policy};

#[test]
fn the_charts_crd_is_that_of_the_rust_type() {
    let yaml = gpuveil::to_yaml(&gpuveil::crd(&CHECK_IDS)).unwrap();
    let header = "# Generated from src/policy by: UPDATE=1 cargo test --test generated";
    common::assert_matches_file(&format!("{header}\n{yaml}"), "deploy/helm/gpuveil/templates/crd.yaml");
}

#[test]
fn the_charts_conditions_and_guards_name_what_the_rules_name() {
    let names = serde_json::json!({
        "annotations": gpuveil::guarded_annotations().collect::<Vec<_>>(),
        "envKeys": gpuveil::GUARDED_KEYS,
        "deviceClasses": gpuveil::ALL_GPU_DEVICE_CLASSES,
    });
    let yaml = gpuveil::to_yaml(&names).unwrap();
    let header = "# Generated from the rules' own tables by: UPDATE=1 cargo test --test generated";
    common::assert_matches_file(&format!("{header}\n{yaml}"), "deploy/helm/gpuveil/files/guarded-names.yaml");
}

#[test]
fn check_knows_the_namespaces_that_the_chart_excludes() {
    let values = common::yaml(include_str!("../deploy/helm/gpuveil/values.yaml"));
    let listed = values["excludeNamespaces"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let in_chart: BTreeSet<_> = listed.chain(["gpuveil-system", "kube-system"]).collect();
    assert_eq!(in_chart, EXCLUDED_NAMESPACES.iter().copied().collect());
}

#[test]
fn every_check_has_a_section_in_the_docs_with_its_default_action() {
    let docs = fs::read_to_string("docs/rules.md").unwrap();
    for check in CHECKS {
        assert!(docs.contains(&format!("### {}\n\n{:?}.", check.rule.id, check.default_action)), "{}", check.rule.id);
    }
}

#[test]
fn the_default_policys_file_gives_every_field_its_built_in_value() {
    let file = common::yaml(include_str!("../policies/default.yaml"));
    assert_eq!(file["spec"], serde_json::json!(Policy::default()));
}

#[test]
fn every_file_of_a_check_is_in_the_list_of_checks() {
    let files = fs::read_dir("src/rules/checks").unwrap().map(|entry| entry.unwrap().path());
    let checks = files.filter(|path| fs::read_to_string(path).unwrap().contains("pub const CHECK: Check"));
    let ids: BTreeSet<_> = checks.map(|path| path.file_stem().unwrap().to_str().unwrap().replace('_', "-")).collect();
    assert_eq!(ids, CHECK_IDS.iter().map(|id| id.to_string()).collect());
}
