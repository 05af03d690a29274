//! The objects that must be fetched before a pod can be judged. An ordinary pod needs none.

use std::collections::BTreeSet;

use crate::gpu::{
    ClassifiedContainer, ClassifiedPod, DRA_GROUP, Facts, Holding, Input, Lookup, LookupKind, Scope, fraction,
};
use crate::k8s::{EnvSource, KeyReference};
use crate::policy::{Check, CheckAction, Policy};

pub fn lookups(input: &Input, policy: &Policy, facts: Facts) -> BTreeSet<Lookup> {
    if input.is_left_alone() {
        return BTreeSet::new();
    }
    let spec = &input.stored_pod().spec;
    let mut wanted = Vec::new();
    if input.makes_changes() && !spec.resource_claims.is_empty() {
        wanted.push((LookupKind::ApiGroup, DRA_GROUP));
    }
    wanted.extend(spec.resource_claims.iter().map(LookupKind::of_claim));
    if input.scope != Scope::Changes && input.is_about_whole_pod() {
        if input.is_creation() && facts.nodes.get(&spec.node_name).is_none() {
            wanted.push((LookupKind::Node, &spec.node_name));
        }
        let mut containers = spec.init_containers.iter().chain(spec.containers.iter());
        if containers.any(|container| !container.env_from.is_empty() || fraction::binder_reference(container).is_some())
            && policy.action(Check::EnvFromOverride) != CheckAction::Ignore
        {
            let pod = ClassifiedPod::new(input, policy, facts);
            wanted.extend(pod.holding(Holding::Nvidia).flat_map(whole_sources).map(|(_, kind, name)| (kind, name)));
            wanted.extend(binder_references(&pod).map(|(_, key)| (LookupKind::ConfigMap, &*key.name)));
        }
    }
    wanted
        .into_iter()
        .filter(|(_, name)| !name.is_empty())
        .map(|(kind, name)| Lookup { kind, name: name.to_owned() })
        .collect()
}

/// The ConfigMap keys that a new pod's fractions will take their GPU from. A stored pod's binder has written them.
pub fn binder_references<'s, 'a>(
    pod: &'s ClassifiedPod<'a>,
) -> impl Iterator<Item = (&'s ClassifiedContainer<'a>, &'a KeyReference<'a>)> {
    let fractions = pod.holding(Holding::Fraction).filter(|_| pod.input.is_creation());
    fractions.filter_map(|container| Some((container, fraction::binder_reference(container.spec)?)))
}

/// The ConfigMaps and Secrets whose keys become the container's variables as they are, with their place in `envFrom`.
pub fn whole_sources<'a>(
    container: &ClassifiedContainer<'a>,
) -> impl Iterator<Item = (usize, LookupKind, &'a str)> + use<'a> {
    let unprefixed = container.spec.env_from.indexed().filter(|(_, source)| source.prefix.is_empty());
    unprefixed.flat_map(|(index, source)| env_from_objects(source).map(move |(kind, name)| (index, kind, name)))
}

/// The API server lets an item of `envFrom` name only one, but we see pods before it checks that.
pub fn env_from_objects<'a>(source: &'a EnvSource) -> impl Iterator<Item = (LookupKind, &'a str)> {
    [(LookupKind::ConfigMap, &source.config_map_ref), (LookupKind::Secret, &source.secret_ref)]
        .into_iter()
        .filter_map(|(kind, reference)| Some((kind, &*reference.get()?.name)))
}
