//! A policy can change between a pod's mutation and its validation, and the two calls can reach replicas of which only
//! one has seen the edit. The pod then has the changes of another policy than the one that checks it.

use super::checks::{exposed_container, stray_toleration};
use super::cost;
use super::mutations::{add_tolerations, recorded_changes};
use super::verdict::{Action, Verdict};
use crate::gpu::{ClassifiedPod, Facts, Input};
use crate::policy::Policy;

/// Whether the verdict denies the pod only for what the mutations of another policy can have left in it.
pub fn may_be_due_to_an_edit(verdict: &Verdict, input: &Input) -> bool {
    // Anyone can write this record, so it only spares the other pods a second judgement.
    let was_given_toleration = || recorded_changes(&input.pod.metadata).any(|(rule, _)| rule == add_tolerations::RULE);
    let is_explicable =
        |id| id == exposed_container::CHECK.rule.id || (is_stray_toleration(id) && was_given_toleration());
    !verdict.allowed() && denials(verdict).all(is_explicable)
}

/// Whether the verdict denies the pod only for what it would have if it had not been mutated at all.
pub fn may_be_due_to_opting_in(verdict: &Verdict, input: &Input) -> bool {
    let is_unchanged = recorded_changes(&input.pod.metadata).next().is_none();
    input.is_creation() && is_unchanged && denials(verdict).all(|id| id == exposed_container::CHECK.rule.id)
}

/// The policy by which to judge a pod again, if the mutations of `other` can explain its denial. It keeps the actions
/// and exceptions that are in force, because those change no pod, and so their edits take effect at once.
pub fn as_mutated_by(
    verdict: &Verdict,
    input: &Input,
    in_force: &Policy,
    other: &Policy,
    facts: Facts,
) -> Option<Policy> {
    // Only a GPU pod is given a toleration.
    let explains_toleration = || ClassifiedPod::new(input, other, facts).is_gpu_pod();
    if cost::refusal(input, other, facts).is_some()
        || (denials(verdict).any(is_stray_toleration) && !explains_toleration())
    {
        return None;
    }
    Some(Policy { actions: in_force.actions.clone(), exceptions: in_force.exceptions.clone(), ..other.clone() })
}

fn is_stray_toleration(id: &str) -> bool {
    id == stray_toleration::CHECK.rule.id
}

fn denials(verdict: &Verdict) -> impl Iterator<Item = &str> {
    verdict.findings.iter().filter(|finding| finding.action == Action::Deny).map(|finding| finding.rule.id)
}
