//! Files that repeat what the code knows. `UPDATE=1 cargo test --test generated` rewrites those in the chart.

mod common;

use std::collections::BTreeSet;
use std::fs;

use gpuveil::{Check, EXCLUDED_NAMESPACES};
use strum::VariantArray;

#[test]
fn the_charts_crd_is_that_of_the_rust_type() {
    let yaml = gpuveil::to_yaml(&gpuveil::crd()).unwrap();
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
    for check in Check::VARIANTS {
        assert!(docs.contains(&format!("### {}\n\n{:?}.", check.id(), check.default_action())), "{}", check.id());
    }
}
