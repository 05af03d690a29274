//! The objects that must be fetched before a pod can be judged. An ordinary pod needs none.

use std::collections::BTreeSet;

use super::facts::{DRA_GROUP, Facts, Lookup, LookupKind};
use super::fraction;
use super::member::{Holding, Member};
use super::question::{Question, Scope};
use super::subject::Subject;
use crate::pod::{EnvSource, KeyReference};
use crate::policy::{Check, CheckAction, Policy};

pub fn lookups(question: &Question, policy: &Policy, facts: Facts) -> BTreeSet<Lookup> {
    if question.is_left_alone() {
        return BTreeSet::new();
    }
    let spec = &question.stored_pod().spec;
    let mut wanted = Vec::new();
    if question.makes_changes() && !spec.resource_claims.is_empty() {
        wanted.push((LookupKind::ApiGroup, DRA_GROUP));
    }
    wanted.extend(spec.resource_claims.iter().map(LookupKind::of_claim));
    if question.scope != Scope::Changes && question.is_about_whole_pod() {
        if question.is_creation() && facts.nodes.get(&spec.node_name).is_none() {
            wanted.push((LookupKind::Node, &spec.node_name));
        }
        let mut containers = spec.init_containers.iter().chain(spec.containers.iter());
        if containers.any(|container| !container.env_from.is_empty() || fraction::binder_reference(container).is_some())
            && policy.action(Check::EnvFromOverride) != CheckAction::Ignore
        {
            let subject = Subject::new(question, policy, facts);
            wanted.extend(subject.holding(Holding::Nvidia).flat_map(whole_sources).map(|(_, kind, name)| (kind, name)));
            wanted.extend(binder_references(&subject).map(|(_, key)| (LookupKind::ConfigMap, &*key.name)));
        }
    }
    wanted
        .into_iter()
        .filter(|(_, name)| !name.is_empty())
        .map(|(kind, name)| Lookup { kind, name: name.to_owned() })
        .collect()
}

/// The ConfigMap keys that a new pod's fractions will take their GPU from. A stored pod's binder has written them.
pub(super) fn binder_references<'s, 'a>(
    subject: &'s Subject<'a>,
) -> impl Iterator<Item = (&'s Member<'a>, &'a KeyReference<'a>)> {
    let fractions = subject.holding(Holding::Fraction).filter(|_| subject.question.is_creation());
    fractions.filter_map(|member| Some((member, fraction::binder_reference(member.container)?)))
}

/// The ConfigMaps and Secrets whose keys become the container's variables as they are, with their place in `envFrom`.
pub(super) fn whole_sources<'a>(member: &Member<'a>) -> impl Iterator<Item = (usize, LookupKind, &'a str)> + use<'a> {
    let unprefixed = member.container.env_from.indexed().filter(|(_, source)| source.prefix.is_empty());
    unprefixed.flat_map(|(index, source)| objects(source).map(move |(kind, name)| (index, kind, name)))
}

/// The API server lets an item of `envFrom` name only one, but we see pods before it checks that.
pub(super) fn objects<'a>(source: &'a EnvSource) -> impl Iterator<Item = (LookupKind, &'a str)> {
    [(LookupKind::ConfigMap, &source.config_map_ref), (LookupKind::Secret, &source.secret_ref)]
        .into_iter()
        .filter_map(|(kind, reference)| Some((kind, &*reference.get()?.name)))
}
