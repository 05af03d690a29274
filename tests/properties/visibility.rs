//! `scan` and admission agree on what a container sees.

use gpuveil::Pod;
use gpuveil::Policy;
use gpuveil::{Action, Answer, Answers, ContainerVisibility, Facts, PodLocation, Route, Rule, Scope};
use proptest::prelude::*;
use proptest::sample::select;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::items;
use crate::common::pods::{AMD, CVD, NVD, containers, values};
use crate::generators::{RUN_AI_KEY, admitted, config, evaluate, pods, policies};

/// The pod as the API server would store it: no null containers, and no name twice.
fn stored(mut pod: Value) -> Value {
    let mut names = std::collections::HashSet::new();
    pod["spec"]["nodeName"] = Value::Null;
    for list in ["initContainers", "containers"] {
        let named = items(&pod["spec"][list]).iter().filter(|one| one["name"].is_string());
        pod["spec"][list] = named.filter(|one| names.insert(one["name"].to_string())).cloned().collect();
        for container in pod["spec"][list].as_array_mut().unwrap() {
            // CUDA's variable gives no device, and AMD's none on an NVIDIA node.
            let env = items(&container["env"]).iter().filter(|entry| entry["name"] != CVD && entry["name"] != AMD);
            container["env"] = env.cloned().collect();
        }
    }
    pod
}

/// What `scan` says of each container on an NVIDIA node, if every ConfigMap key has this value.
fn scan(pod: &Value, policy: &Policy, value: Option<&str>) -> Vec<ContainerVisibility> {
    let pod = Pod::deserialize(pod).unwrap();
    let object = value.map(|value| json!({"data": {NVD: value, RUN_AI_KEY: value, "mine": value}}));
    let answer = |kind| object.as_ref().map_or(Answer::Missing, |object| Answer::read(kind, object));
    let variable_sources = gpuveil::variable_sources(&pod, PodLocation::GpuNode, policy).into_iter();
    let answers: Answers = variable_sources.map(|lookup| (lookup.clone(), answer(lookup.kind))).collect();
    gpuveil::container_visibility(&pod, PodLocation::GpuNode, policy, Facts { answers: &answers, ..Facts::NONE })
}

fn leaks_by_variable(sight: &ContainerVisibility) -> bool {
    sight.leaks.iter().any(|leak| matches!(leak.route, Route::Env | Route::NotHidden | Route::InvalidRequest))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn scan_never_calls_clean_what_enforce_would_override(
        pod in pods().prop_map(stored),
        policy in policies(),
        value in select(&[None, Some("void"), Some("GPU-1f"), Some("all")]),
    ) {
        let findings = evaluate(&pod, None, Scope::Mutations, &policy).findings;
        let is_about_env = |rule: Rule| matches!(rule.id, "hide-gpus" | "keep-allocation");
        let overrides = findings.iter().filter(|finding| finding.action == Action::Warn && is_about_env(finding.rule));
        let overridden: Vec<_> = overrides.flat_map(|finding| &finding.containers).collect();
        let changed = admitted(&pod, &policy);
        let pairs = containers(&pod["spec"]).zip(containers(&changed["spec"]));
        for ((before, after), sight) in pairs.zip(scan(&pod, &policy, value)) {
            // NVIDIA's DRA driver cancels the image's value by itself.
            let has_claim = !items(&before["resources"]["claims"]).is_empty();
            let is_left_to_image = values(before, NVD).is_empty() && values(after, NVD) == ["void"] && !has_claim;
            let is_overridden = overridden.contains(&&sight.name) || is_left_to_image;
            prop_assert!(!is_overridden || leaks_by_variable(&sight), "{} is called clean: {:?}", before, sight);
        }
    }

    #[test]
    fn scan_finds_no_variable_at_fault_in_what_enforce_has_changed(pod in pods().prop_map(stored), policy in policies()) {
        for sight in scan(&admitted(&pod, &policy), &policy, Some("GPU-1f")) {
            prop_assert!(!leaks_by_variable(&sight), "{:?}", sight);
        }
    }
}
