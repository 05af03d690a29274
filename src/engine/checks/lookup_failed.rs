//! `lookup-failed`: a check that denies depends on an object that could not be read. Letting the pod
//! pass would open that check's route to whoever can make a look-up fail.

use crate::engine::facts::{Answer, LookupKind};
use crate::engine::hit::Hit;
use crate::engine::lookups::{binder_references, whole_sources};
use crate::engine::member::Holding;
use crate::engine::subject::Subject;
use crate::policy::{Check, CheckAction};
use crate::text::Quoted;

const TRY_AGAIN: &str = "Try again; if it persists, tell your cluster admin.";

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let mut hits: Vec<_> = node(subject).into_iter().collect();
    let has_failed = |kind, name| matches!(subject.facts.answer(kind, name), Some(Answer::Failed));
    let cause = |kind, name, field| format!("the {kind:?} {} in {field} could not be read to check it", Quoted(name));
    if denies(subject, Check::EnvFromOverride) {
        for member in subject.holding(Holding::Nvidia) {
            for (index, kind, name) in whole_sources(member).filter(|(_, kind, name)| has_failed(*kind, name)) {
                hits.push(Hit::on(member, &format!("/envFrom/{index}"), cause(kind, name, "envFrom"), TRY_AGAIN));
            }
        }
        for (member, reference) in binder_references(subject) {
            if has_failed(LookupKind::ConfigMap, &reference.name) {
                hits.push(Hit::on(member, "/env", cause(LookupKind::ConfigMap, &reference.name, "env"), TRY_AGAIN));
            }
        }
    }
    // An update cannot add a claim.
    if subject.question.is_creation() && denies(subject, Check::DeviceClaim) {
        let mut claims = subject.spec.resource_claims.iter().map(LookupKind::of_claim);
        hits.extend(claims.find(|(kind, name)| has_failed(*kind, name)).map(|(kind, name)| {
            Hit::new(subject.ordinary(), "/spec/resourceClaims", cause(kind, name, "resourceClaims"), TRY_AGAIN)
        }));
    }
    hits
}

fn node<'a>(subject: &Subject) -> Option<Hit<'a>> {
    let name = subject.pinned_node_name().filter(|_| subject.pinned_node().is_none())?;
    let matters = if subject.is_gpu_pod() {
        denies(subject, Check::UnbackedRequest) && subject.holding(Holding::Nvidia).next().is_some()
    } else {
        denies(subject, Check::PinnedToGpuNode)
            || (denies(subject, Check::PrivilegedContainer)
                && subject.members.iter().any(|member| member.container.is_privileged()))
    };
    let (state, fix) = match subject.facts.answer(LookupKind::Node, name).filter(|_| matters)? {
        Answer::Missing => ("does not exist", "Correct or remove nodeName, or try again once the node has joined."),
        _ => ("could not be read to check it", TRY_AGAIN),
    };
    Some(Hit::new(
        subject.ordinary(),
        "/spec/nodeName",
        format!("nodeName picks the node {}, which {state}", Quoted(name)),
        fix,
    ))
}

fn denies(subject: &Subject, check: Check) -> bool {
    subject.policy.action(check) == CheckAction::Deny
}
