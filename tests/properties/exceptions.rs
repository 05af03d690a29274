//! What an exception changes, and what it leaves alone.

use std::collections::BTreeSet;

use gpuveil::{Action, CHECK_IDS, Policy, Scope, Verdict};
use proptest::prelude::*;
use proptest::sample::subsequence;
use serde_json::{Value, json};

use crate::generators::*;

fn with_exception(policy: &Policy, checks: &[&str], mut entry: Value) -> Policy {
    entry["checks"] = json!(checks);
    Policy { exceptions: vec![serde_json::from_value(entry).unwrap()], ..policy.clone() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn an_exception_changes_only_the_actions_of_its_checks(
        pod in pods(),
        policy in policies(),
        checks in subsequence(CHECK_IDS.clone(), 1..CHECK_IDS.len()),
        matcher in one_of(json!([{"namespaces": ["m?"]}, {"containers": ["app"]}, {"containers": ["logs", "sh*"]}])),
    ) {
        let covers_all = !matcher["namespaces"].is_null();
        let before = evaluate(&pod, None, Scope::Everything, &policy);
        let after = evaluate(&pod, None, Scope::Everything, &with_exception(&policy, &checks, matcher));
        prop_assert_eq!(&after.patch, &before.patch);

        let of_other_rules = |verdict: &Verdict| {
            json!(verdict.findings.iter().filter(|one| !checks.contains(&one.rule.id)).collect::<Vec<_>>())
        };
        prop_assert_eq!(of_other_rules(&after), of_other_rules(&before));
        let found = |verdict: &Verdict| -> BTreeSet<_> {
            verdict.findings.iter().flat_map(|one| one.containers.iter().map(|name| (one.rule.id, name.clone()))).collect()
        };
        prop_assert_eq!(found(&after), found(&before));
        let mut named = after.findings.iter().filter(|one| checks.contains(&one.rule.id));
        prop_assert!(!covers_all || named.all(|one| one.action == Action::Excused));
    }

    #[test]
    fn an_exception_for_others_or_one_that_ran_out_excuses_nothing(
        pod in pods(),
        policy in policies(),
        matcher in one_of(json!([{"namespaces": ["ci"]}, {"podLabels": {"a": "b"}}, {"namespaces": ["*"], "expiresAt": "2020-01-01"}])),
    ) {
        let actions = |policy: &Policy| -> Vec<_> {
            evaluate(&pod, None, Scope::Everything, policy).findings.iter().map(|one| (one.rule.id, one.action)).collect()
        };
        prop_assert_eq!(actions(&with_exception(&policy, &CHECK_IDS, matcher)), actions(&policy));
    }
}
