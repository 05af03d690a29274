//! What the patch does, and what it leaves alone.

use gpuveil::Policy;
use gpuveil::{Action, Scope, Verdict};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::pods::{AMD, CVD, NVD, containers, values};
use crate::common::{items, patched};
use crate::generators::*;

/// The pod without anything that we may write. Null, empty and absent are made alike on our paths only.
fn without_ours(pod: &Value, tolerations: usize) -> Value {
    fn prune(parent: &mut Value, field: &str, edit: impl FnOnce(&mut Value)) {
        let Some(value) = parent.get_mut(field) else { return };
        edit(value);
        if [json!(null), json!([]), json!({})].contains(value) {
            parent.as_object_mut().unwrap().remove(field);
        }
    }
    let edit_list = |list: &mut Value, edit: &dyn Fn(&mut Vec<Value>)| list.as_array_mut().into_iter().for_each(edit);
    let mut pod = pod.clone();
    prune(&mut pod, "metadata", |metadata| {
        prune(metadata, "annotations", |all| prune(all, "gpuveil.io/changes", |ours| *ours = Value::Null))
    });
    let Some(spec) = pod.get_mut("spec") else { return pod };
    prune(spec, "tolerations", |list| edit_list(list, &|list| list.truncate(tolerations)));
    prune(spec, "runtimeClassName", |class| *class = if *class == "kata" { class.clone() } else { Value::Null });
    for list in ["initContainers", "containers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            prune(container, "env", |env| {
                edit_list(env, &|env| {
                    env.retain(|entry| ![NVD, CVD, AMD, SWARM].iter().any(|name| entry["name"] == *name))
                })
            });
        }
    }
    pod
}

/// The table in `docs/rules.md`, written a second time and without the rules' own code.
fn assert_table_holds(pod: &Value, before: &Value, after: &Value, policy: &Policy) {
    let asks_for = |names: &[&str]| {
        let mut amounts = ["limits", "requests"]
            .iter()
            .flat_map(|field| names.iter().map(move |name| &before["resources"][field][name]));
        amounts.any(|amount| !amount.is_null() && !ZEROS.iter().any(|zero| amount == zero))
    };
    let is_zero = |amount: &Value| ZEROS.iter().any(|zero| amount == zero);
    let extra = (!policy.extra_resources.is_empty()).then_some(&"nvidia.com/a100");
    let has_invalid_request = NVIDIA.iter().chain(&OTHER[..2]).chain(extra).any(|name| {
        let [limit, request] = ["limits", "requests"].map(|field| &before["resources"][field][name]);
        is_zero(request) && !limit.is_null() && !is_zero(limit)
    });
    let is_fraction = before["name"] == "app"
        && !pod["metadata"]["annotations"]["nvidia.com/container.app.gpu-memory.request"].is_null()
        && pod["spec"]["schedulerName"] == "kai-scheduler"
        && pod["spec"]["nodeName"] != "node";
    let (nvd, cvd) = (values(before, NVD), values(before, CVD));
    let void = if nvd.last() == Some(&"none") && before["name"] == "logs" && !policy.allow_driver_libraries.is_empty() {
        vec!["none"]
    } else {
        vec!["void"]
    };
    let not_empty = cvd.iter().copied().filter(|value| !value.is_empty()).collect();
    let is_kais = |entry: &Value| {
        entry["name"] == NVD
            && [NVD, RUN_AI_KEY].iter().any(|key| entry["valueFrom"] == json!({"configMapKeyRef": {"key": key}}))
            && entry["value"].as_str().is_none_or(str::is_empty)
    };

    let is_free = before["name"] == "shared" && !policy.allow_unrequested.is_empty();
    if !is_free {
        assert!(values(after, SWARM).is_empty() && values(after, AMD).iter().all(|value| *value == "void"), "{after}");
    }
    let expected = if is_free {
        (nvd, cvd)
    } else if has_invalid_request {
        (void, if policy.set_cuda_visible_devices { vec![""] } else { cvd })
    } else if asks_for(&NVIDIA) || (asks_for(&["nvidia.com/a100"]) && !policy.extra_resources.is_empty()) {
        (vec![], not_empty)
    } else if is_fraction && nvd == ["ref"] && items(&before["env"]).iter().any(is_kais) {
        (nvd, not_empty)
    } else if is_fraction || asks_for(&OTHER) || !items(&before["resources"]["claims"]).is_empty() {
        (void, not_empty)
    } else {
        (void, if policy.set_cuda_visible_devices { vec![""] } else { cvd })
    };
    assert_eq!((values(after, NVD), values(after, CVD)), expected, "{before}");
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_patch_applies_and_a_second_pass_is_empty(pod in pods(), policy in policies()) {
        prop_assert_eq!(evaluate(&admitted(&pod, &policy), None, Scope::Mutations, &policy).patch, []);
    }

    #[test]
    fn nothing_outside_our_paths_changes(pod in pods(), policy in policies()) {
        let tolerations = items(&pod["spec"]["tolerations"]).len();
        prop_assert_eq!(without_ours(&admitted(&pod, &policy), tolerations), without_ours(&pod, tolerations));
    }

    #[test]
    fn the_env_table_holds_afterwards(pod in pods(), policy in policies()) {
        let changed = admitted(&pod, &policy);
        for (before, after) in containers(&pod["spec"]).zip(containers(&changed["spec"])).filter(|(before, _)| !before.is_null()) {
            assert_table_holds(&pod, before, after, &policy);
        }
    }

    #[test]
    fn a_dry_run_says_what_mutating_and_then_validating_does(pod in pods(), policy in policies()) {
        let messages = |verdict: Verdict| verdict.findings.into_iter().map(|finding| (finding.action, finding.message)).collect::<Vec<_>>();
        let mutating = messages(evaluate(&pod, None, Scope::Mutations, &policy));
        prop_assert!(mutating.iter().all(|(action, _)| *action != Action::Deny));
        let enforced = [mutating, messages(evaluate(&admitted(&pod, &policy), None, Scope::Checks, &policy))].concat();
        prop_assert!(enforced.iter().all(|(_, message)| !message.contains(char::is_control)));
        prop_assert_eq!(messages(evaluate(&pod, None, Scope::Everything, &policy)), enforced);
    }

    #[test]
    fn an_update_that_changes_nothing_finds_nothing(pod in pods(), policy in policies()) {
        let verdict = evaluate(&pod, Some(&pod), Scope::Everything, &policy);
        prop_assert!(verdict.findings.is_empty() && verdict.patch.is_empty(), "{:?}", verdict);
    }

    #[test]
    fn the_carry_over_applies_to_any_update(new in pods(), old in pods()) {
        let carry_over = |new: &Value| {
            let [new, old] = [new, &old].map(Value::to_string);
            gpuveil::carry_over(&serde_json::from_str(&new).unwrap(), &serde_json::from_str(&old).unwrap())
        };
        prop_assert_eq!(carry_over(&patched(&new, &json!(carry_over(&new)))), []);
    }

    #[test]
    fn any_text_survives_being_written_as_yaml(texts in vec("[-+.0-9_eExob:yYnNO~<=#&*!|>'\" \t\r\n\u{85}\u{2028}\u{feff}\u{7f}é]{0,6}", 20)) {
        let data: Value = texts.iter().map(|text| (text.clone(), json!([text, {"key": text}]))).collect();
        let object = json!({"apiVersion": "example/v1", "kind": "Texts", "data": data});
        let read = gpuveil::decode_manifest("", gpuveil::to_yaml(&object).unwrap().as_bytes()).unwrap();
        prop_assert_eq!(read.documents().collect::<Vec<_>>(), [&object]);
    }
}
