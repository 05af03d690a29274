//! The objects that must be fetched before a pod can be judged. An ordinary pod needs none.

use std::collections::BTreeSet;

use super::checks::env_from_override;
use super::cost;
use crate::gpu::{
    ClassifiedPod, DRA_GROUP, Facts, Holding, Input, Lookup, LookupKind, Scope, binder_references, fraction,
    whole_sources,
};
use crate::policy::{CheckAction, Policy};

/// Returns the objects to fetch for this pod. Their answers go into `Facts`.
pub fn lookups(input: &Input, policy: &Policy, facts: Facts) -> BTreeSet<Lookup> {
    if input.is_left_alone() || cost::refusal(input, policy, facts).is_some() {
        return BTreeSet::new();
    }
    let spec = &input.stored_pod().spec;
    let mut wanted = Vec::new();
    if input.allows_mutations() && !spec.resource_claims.is_empty() {
        wanted.push((LookupKind::ApiGroup, DRA_GROUP));
    }
    wanted.extend(spec.resource_claims.iter().map(LookupKind::of_claim));
    if input.scope != Scope::Mutations && input.is_about_whole_pod() {
        if input.is_creation() && facts.nodes.get(&spec.node_name).is_none() {
            wanted.push((LookupKind::Node, &spec.node_name));
        }
        let mut containers = spec.init_containers.iter().chain(spec.containers.iter());
        if containers.any(|container| !container.env_from.is_empty() || fraction::binder_reference(container).is_some())
            && env_from_override::CHECK.action(policy) != CheckAction::Ignore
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
