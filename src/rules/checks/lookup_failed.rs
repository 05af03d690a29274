//! `lookup-failed`: a check that denies depends on an object that could not be read. Letting the pod
//! pass would open that check's route to whoever can make a look-up fail.

use super::check::Check;
use super::{device_claim, env_from_override, pinned_to_gpu_node, privileged_container, unbacked_request};
use crate::gpu::{Answer, ClassifiedPod, Holding, LookupKind, binder_references, whole_sources};
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The id and summary of this rule.
pub const RULE: Rule = Rule { id: "lookup-failed", summary: "An object that a check depends on could not be read" };

const TRY_AGAIN: &str = "Try again; if it persists, tell your cluster admin.";

/// Finds the failed look-ups that a denying check depends on.
pub fn find<'a>(pod: &ClassifiedPod) -> Vec<RuleMatch<'a>> {
    let mut matches: Vec<_> = node(pod).into_iter().collect();
    let has_failed = |kind, name| matches!(pod.facts.answer(kind, name), Some(Answer::Failed));
    let cause = |kind, name, field| format!("the {kind:?} {} in {field} could not be read to check it", Quoted(name));
    if denies(pod, &env_from_override::CHECK) {
        for container in pod.holding(Holding::Nvidia) {
            for (index, kind, name) in whole_sources(container).filter(|(_, kind, name)| has_failed(*kind, name)) {
                matches.push(RuleMatch::on(
                    container,
                    &format!("/envFrom/{index}"),
                    cause(kind, name, "envFrom"),
                    TRY_AGAIN,
                ));
            }
        }
        for (container, reference) in binder_references(pod) {
            if has_failed(LookupKind::ConfigMap, &reference.name) {
                matches.push(RuleMatch::on(
                    container,
                    "/env",
                    cause(LookupKind::ConfigMap, &reference.name, "env"),
                    TRY_AGAIN,
                ));
            }
        }
    }
    // An update cannot add a claim.
    if pod.input.is_creation() && denies(pod, &device_claim::CHECK) {
        let mut claims = pod.spec.resource_claims.iter().map(LookupKind::of_claim);
        matches.extend(claims.find(|(kind, name)| has_failed(*kind, name)).map(|(kind, name)| {
            RuleMatch::new(
                pod.ordinary_containers(),
                "/spec/resourceClaims",
                cause(kind, name, "resourceClaims"),
                TRY_AGAIN,
            )
        }));
    }
    matches
}

fn node<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let name = pod.pinned_node_name().filter(|_| pod.pinned_node().is_none())?;
    let matters = if pod.is_gpu_pod() {
        denies(pod, &unbacked_request::CHECK) && pod.holding(Holding::Nvidia).next().is_some()
    } else {
        denies(pod, &pinned_to_gpu_node::CHECK)
            || (denies(pod, &privileged_container::CHECK)
                && pod.containers.iter().any(|container| container.spec.is_privileged()))
    };
    let (state, fix) = match pod.facts.answer(LookupKind::Node, name).filter(|_| matters)? {
        Answer::Missing => ("does not exist", "Correct or remove nodeName, or try again once the node has joined."),
        _ => ("could not be read to check it", TRY_AGAIN),
    };
    Some(RuleMatch::new(
        pod.ordinary_containers(),
        "/spec/nodeName",
        format!("nodeName picks the node {}, which {state}", Quoted(name)),
        fix,
    ))
}

fn denies(pod: &ClassifiedPod, check: &Check) -> bool {
    check.action(pod.policy) == CheckAction::Deny
}
