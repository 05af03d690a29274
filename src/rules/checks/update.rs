//! An update is judged only on what it adds. Otherwise a pod that is older than the policy could not
//! be edited, or debugged, at all.

use std::collections::{HashMap, HashSet};

use crate::gpu::{ClassifiedContainer, ClassifiedPod};
use crate::rules::rule_match::RuleMatch;

/// Keeps only the matches that the pod did not have before the update.
pub fn keep_new<'a>(
    matches: &mut Vec<RuleMatch<'a>>,
    pod: &ClassifiedPod,
    old_matches: Vec<RuleMatch<'a>>,
    before: &ClassifiedPod,
) {
    let swapped = left_an_exempt_image(pod, before);
    let mut known: HashMap<_, HashSet<&str>> = HashMap::new();
    for rule_match in old_matches {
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

/// Whether the update swaps an image that an exemption names. Label edits do not reach us. Without this, an author
/// could start an exempt image, drop the label that the exemption also asks for, so that the container is at fault
/// already, and then swap the image.
fn left_an_exempt_image<'a>(pod: &ClassifiedPod<'a>, before: &ClassifiedPod<'a>) -> HashSet<&'a str> {
    let mut swapped = HashSet::new();
    for entries in [&pod.policy.allow_unrequested, &pod.policy.allow_driver_libraries] {
        let with_exempt_image = |pod: &ClassifiedPod<'a>| -> HashSet<&'a str> {
            let by_image = || entries.iter().filter(|entry| entry.images.is_some());
            let is_exempt = |container: &&ClassifiedContainer| {
                by_image().any(|entry| entry.matches_container(container.name(), &container.spec.image))
            };
            pod.containers.iter().filter(is_exempt).map(ClassifiedContainer::name).collect()
        };
        swapped.extend(&with_exempt_image(before) - &with_exempt_image(pod));
    }
    swapped
}
