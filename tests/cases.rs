//! Every rule, case by case, through `gpuveil check`.

mod common;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use common::cases::{Case, cases};
use common::pods::{containers, policy, values, variables};
use common::{assert_matches_file, check, items, patched};
use serde_json::{Value, json};

fn judge(case: &Case, object: &Value) -> (i32, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, policy("case", &case.policy).to_string()).unwrap();
    let policy = case.policy.as_str().map_or(file.path().display().to_string(), |name| format!("policies/{name}.yaml"));
    let input: Vec<_> = case.facts.iter().chain([object]).map(Value::to_string).collect();
    let run = check(&["-o", "json", "--policy", &policy, "-"], input.join("\n---\n"));
    assert_eq!(items(&run.json()["results"]).len(), 1, "{}: {run:?}", case.name);
    (run.status, run.json()["results"][0].take())
}

fn verify(case: &Case, result: &Value, status: i32) {
    let name = &case.name;
    let findings = || items(&result["findings"]).iter();
    let rules = |action: &str| -> BTreeSet<_> {
        findings()
            .filter(|finding| finding["action"] == action)
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect()
    };
    assert_eq!(rules("Deny"), case.deny.iter().map(String::as_str).collect(), "{name}");
    assert_eq!(rules("Warn"), case.warn.iter().map(String::as_str).collect(), "{name}");
    assert_eq!(rules("Excused"), case.excused.iter().map(String::as_str).collect(), "{name}");
    assert_eq!(
        (status, &result["allowed"]),
        if case.deny.is_empty() { (0, &json!(true)) } else { (1, &json!(false)) },
        "{name}"
    );

    let changed = patched(&case.object(), &result["patch"]);
    let spec = changed.pointer(result["path"].as_str().unwrap()).unwrap();
    for (container, expected) in &case.env {
        assert_eq!(&variables(spec, container), expected, "{name}: {container}");
    }
    for (container, expected) in &case.also {
        let container = containers(spec).find(|one| one["name"] == **container).unwrap();
        for (variable, expected) in expected.as_object().unwrap() {
            assert_eq!(&json!(values(container, variable)), expected, "{name}: {variable} of {}", container["name"]);
        }
    }
    assert_eq!(items(&spec["tolerations"]), [items(&case.pod["tolerations"]), &case.adds].concat(), "{name}");
    assert_eq!(
        spec["runtimeClassName"].as_str(),
        case.class.as_deref().or(case.pod["runtimeClassName"].as_str()),
        "{name}"
    );

    assert_eq!(rules("Change").contains("add-tolerations"), !case.adds.is_empty(), "{name}");
    assert_eq!(rules("Change").contains("add-runtime-class"), case.class.is_some(), "{name}");
    let edited = containers(&case.pod)
        .zip(containers(spec))
        .filter(|(before, after)| items(&before["env"]) != items(&after["env"]));
    let about_env = findings().filter(|finding| finding["rule"] == "hide-gpus" || finding["rule"] == "keep-allocation");
    assert_eq!(
        about_env.flat_map(|finding| items(&finding["containers"])).map(Value::to_string).collect::<BTreeSet<_>>(),
        edited.map(|(container, _)| container["name"].to_string()).collect(),
        "{name}"
    );
    assert_eq!(judge(case, &changed).1["patch"], json!([]), "{name}: a second pass");
}

#[test]
fn every_case_comes_out_as_written() {
    let mut messages = String::new();
    let mut seen = BTreeSet::new();
    for case in cases() {
        let (status, result) = judge(&case, &case.object());
        verify(&case, &result, status);
        writeln!(messages, "{}", case.name).unwrap();
        for finding in items(&result["findings"]) {
            let (action, message) = (finding["action"].as_str().unwrap(), finding["message"].as_str().unwrap());
            assert!(message.len() <= 256 || message.contains("; container"), "{} characters: {message}", message.len());
            // A routine change reads the same in most cases, and is listed once.
            if action != "Change" || seen.insert(message.to_owned()) {
                writeln!(messages, "  {action}: {message}").unwrap();
            }
        }
    }
    assert_matches_file(&messages, "tests/cases/messages.txt");
}

#[test]
fn the_exceptions_that_check_prints_lift_their_denials() {
    let mut lifted = 0;
    for case in cases().into_iter().filter(|case| !case.deny.is_empty() && case.policy.is_null()) {
        let input: Vec<_> = case.facts.iter().chain([&case.object()]).map(Value::to_string).collect();
        let text = check(&["-"], input.join("\n---\n")).stdout;
        let entries: Vec<_> = text.lines().filter(|line| line.starts_with("  - {checks:")).collect();
        let case = Case { policy: common::yaml(&format!("exceptions:\n{}", entries.join("\n"))), ..case };
        for finding in items(&judge(&case, &case.object()).1["findings"]) {
            let is_left = ["invalid-request", "unbacked-request"].iter().any(|id| finding["rule"] == *id);
            assert!(finding["action"] != "Deny" || is_left, "{}: {finding}", case.name);
            lifted += usize::from(finding["action"] == "Excused");
        }
    }
    assert!(lifted > 20, "{lifted}");
}

/// Each recipe is a policy and a workload. The policy is needed, and leaves no denial or warning.
#[test]
fn every_recipe_works_as_printed() {
    let docs = fs::read_to_string("docs/recipes.md").unwrap();
    for section in docs.split("\n## ").skip(1) {
        let recipe = section.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, recipe).unwrap();
        let problems = |flags: &[&str]| {
            let report = check(&[flags, &["-o", "json", "-"]].concat(), recipe).json();
            assert_eq!((items(&report["results"]).len(), &report["errors"]), (1, &json!([])), "{recipe}");
            let findings = items(&report["results"][0]["findings"]).iter();
            findings.filter(|finding| finding["action"] == "Deny" || finding["action"] == "Warn").count()
        };
        assert_ne!(problems(&["--policy", "policies/default.yaml"]), 0, "{recipe}");
        assert_eq!(problems(&["--policy", file.path().to_str().unwrap()]), 0, "{recipe}");
    }
}
