//! An update is judged only on what it adds. Otherwise a pod that is older than the policy could not
//! be edited, or debugged, at all.

use std::collections::{HashMap, HashSet};

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedContainer, ClassifiedPod};
use crate::policy::ContainerMatcher;
use crate::rules::rule_match::RuleMatch;

/// Keeps only the matches that the pod did not have before the update.
pub fn keep_new<'a>(
    matches: &mut Vec<RuleMatch<'a>>,
    check: &Check,
    pod: &ClassifiedPod<'a>,
    before: &'a ClassifiedPod<'a>,
) {
    let policy = pod.policy;
    let exceptions = policy.exceptions.iter().filter(|exception| check.is_named_by(exception));
    let mut swapped = left_a_listed_image(exceptions.map(|exception| &exception.matcher), pod, before);
    if check.excusal == Excusal::WholePod && !swapped.is_empty() {
        return;
    }
    swapped.extend(left_a_listed_image(
        policy.allow_unrequested.iter().chain(&policy.allow_driver_libraries),
        pod,
        before,
    ));
    let mut known: HashMap<_, HashSet<&str>> = HashMap::new();
    for rule_match in (check.find)(before) {
        let names = rule_match.containers.iter().map(|&position| before.containers[position].name());
        known
            .entry((rule_match.cause, rule_match.evidence))
            .or_default()
            .extend(names.filter(|name| !swapped.contains(name)));
    }
    matches.retain_mut(|rule_match| {
        let Some(names) = known.get(&(rule_match.cause.clone(), rule_match.evidence.clone())) else { return true };
        rule_match.containers.retain(|&position| !names.contains(pod.containers[position].name()));
        !rule_match.containers.is_empty()
    });
}

/// The containers whose image one of these permissions named before the update, and no longer does. Their faults count
/// as new. Labels and dates are ignored: label edits do not reach us, so an author could drop a label that the
/// permission asks for, which puts the container at fault already, and then swap the image.
fn left_a_listed_image<'a, 'p>(
    permissions: impl Iterator<Item = &'p ContainerMatcher>,
    pod: &ClassifiedPod<'a>,
    before: &ClassifiedPod<'a>,
) -> HashSet<&'a str> {
    let mut swapped = HashSet::new();
    for entry in permissions.filter(|entry| entry.images.is_some() && entry.matches_namespace(pod.input.namespace)) {
        let listed = |pod: &ClassifiedPod<'a>| -> HashSet<&'a str> {
            let all = pod.containers.iter();
            all.filter(|one| entry.matches_container(one.name(), &one.spec.image))
                .map(ClassifiedContainer::name)
                .collect()
        };
        swapped.extend(&listed(before) - &listed(pod));
    }
    swapped
}
