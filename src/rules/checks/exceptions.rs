//! Applies a policy's exceptions to what a check has found.

use std::collections::BTreeMap;

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, ContainerRole};
use crate::policy::{ContainerMatcher, Expiry, ExpiryState};
use crate::rules::rule_match;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::{Action, Finding};
use crate::text::Quoted;

/// An exception that matches the pod, with its index in the policy.
type Candidate<'a> = (usize, &'a ContainerMatcher);

/// Turns a check's matches into findings. Those that an exception covers get the action `Excused`.
pub fn findings<'a>(
    pod: &ClassifiedPod<'a>,
    check: &Check,
    action: Action,
    matches: Vec<RuleMatch<'a>>,
) -> Vec<Finding> {
    let (mut standing, mut excused, mut ending) = (Vec::new(), Vec::new(), Vec::new());
    let mut lacks_exception = false;
    for (part, candidate) in split_by_exception(pod, check, matches) {
        let Some((index, exception)) = candidate else {
            lacks_exception = true;
            standing.push(part);
            continue;
        };
        let name = format!("the policy's exceptions[{index}]");
        let to_renew = |verb, expiry| {
            let cause = format!("{}, and {name} {verb} out on {expiry}", part.cause);
            RuleMatch { cause: cause.into(), fix: RENEW.into(), ..part.clone() }
        };
        match exception.expires_at.as_ref().map(|expiry| (expiry, expiry.state(pod.facts.now))) {
            Some((expiry, ExpiryState::RunOut)) => {
                standing.push(to_renew("ran", expiry));
                continue;
            }
            Some((expiry, ExpiryState::EndsSoon)) if action == Action::Deny => ending.push(to_renew("runs", expiry)),
            _ => {}
        }
        let reason = exception.reason.as_ref().map_or_default(|reason| format!(": {}", Quoted(reason)));
        excused.push(RuleMatch { fix: format!("That is excused by {name}{reason}.").into(), ..part });
    }

    let mut first = rule_match::finding(pod, check.rule, action, &standing);
    if let Some(denial) = &mut first
        && (action == Action::Deny && lacks_exception && check.excusal != Excusal::NotAdvised)
    {
        denial.message.push_str(" Or ask for an exception.");
    }
    let others = [(Action::Warn, ending), (Action::Excused, excused)];
    let others = others.iter().filter_map(|(action, matches)| rule_match::finding(pod, check.rule, *action, matches));
    first.into_iter().chain(others).collect()
}

const RENEW: &str = "Correct the pod, or ask to have that renewed.";

/// Splits each match into parts whose containers have the same longest-lasting exception, or none.
fn split_by_exception<'a>(
    pod: &ClassifiedPod<'a>,
    check: &Check,
    matches: Vec<RuleMatch<'a>>,
) -> Vec<(RuleMatch<'a>, Option<Candidate<'a>>)> {
    let candidates = candidates(pod, check);
    // For each container, this is the rank of the longest-lasting candidate that matches it.
    let ranks: Vec<_> = (pod.containers.iter())
        .map(|container| {
            candidates.iter().rposition(|(_, one)| one.matches_container(container.name(), &container.spec.image))
        })
        .collect();
    let lasting = pod.containers.iter().filter(|container| container.role != ContainerRole::Ephemeral);
    let of_any_container = lasting.map(|container| ranks[container.position]).max().flatten();
    let of_all_containers = pod.non_exempt_containers().map(|container| ranks[container.position]).min().flatten();

    let mut all_parts = Vec::new();
    for mut whole in matches {
        let containers = std::mem::take(&mut whole.containers);
        let mut parts: BTreeMap<_, Vec<_>> = BTreeMap::new();
        if check.excusal == Excusal::WholePod {
            parts.insert(of_any_container, containers);
        } else if whole.is_abridged || containers.is_empty() {
            // Where only some containers are excused, the one that an abridged match names may be among them.
            parts
                .insert(of_all_containers, if of_any_container == of_all_containers { containers } else { Vec::new() });
        } else {
            containers.into_iter().for_each(|position| parts.entry(ranks[position]).or_default().push(position));
        }
        for (rank, containers) in parts {
            all_parts.push((RuleMatch { containers, ..whole.clone() }, rank.map(|rank| candidates[rank])));
        }
    }
    all_parts
}

/// The exceptions that name the check and match the pod, including those that have run out. The one that lasts longest
/// comes last.
fn candidates<'a>(pod: &ClassifiedPod<'a>, check: &Check) -> Vec<Candidate<'a>> {
    let named = pod.policy.exceptions.iter().enumerate().filter(|(_, exception)| check.is_named_by(exception));
    let mut candidates: Vec<_> = named.map(|(index, exception)| (index, &exception.matcher)).collect();
    candidates.retain(|(_, matcher)| matcher.matches_pod(pod.input.namespace, &pod.metadata.labels));
    candidates.sort_by_key(|(_, one)| (one.expires_at.is_none(), one.expires_at.as_ref().map(Expiry::last_moment)));
    candidates
}
