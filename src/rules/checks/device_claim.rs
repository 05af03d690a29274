//! `device-claim`: some DRA claims give GPUs that were allocated to others. The guard `claims` stops new ones, and
//! this check stops pods that name an older one.

use std::collections::HashMap;

use super::check::{Check, Excusal};
use crate::gpu::{
    ALL_GPU_DEVICE_CLASSES, Claim, ClassifiedContainer, ClassifiedPod, DEVICE_CLASS_PREFIX, Operation, ResourceKind,
};
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "device-claim", summary: "A DRA claim gives GPUs that others hold" },
    default_action: CheckAction::Deny,
    excusal: Excusal::EachContainer,
    find,
};

const FIX: &str =
    "Claim GPUs of the class gpu.nvidia.com, without adminAccess. A node agent belongs in an excluded namespace.";

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let mut matches = wherever_it_runs(pod);
    matches.extend(rewritten_status(pod));
    matches
}

/// Finds the containers that would get other pods' GPUs from a claim.
pub fn wherever_it_runs<'a>(pod: &ClassifiedPod) -> Vec<RuleMatch<'a>> {
    let causes: HashMap<_, _> = (pod.spec.resource_claims.iter())
        .filter_map(|reference| Some((&*reference.name, cause(&reference.name, pod.facts.claim(reference)?)?)))
        .collect();
    let matches = pod.non_exempt_containers().filter_map(|container| {
        let by_claim = container.spec.resources.claims.iter().find_map(|claim| causes.get(&*claim.name)).cloned();
        Some(RuleMatch::on(container, "/resources", by_claim.or_else(|| by_resource_name(container))?, FIX))
    });
    matches.collect()
}

fn cause(name: &str, claim: &Claim) -> Option<String> {
    let name = Quoted(name);
    match claim.all_gpu_class() {
        Some(class) => Some(format!("the claim {name} is of the class {class}, which gives every GPU")),
        None if claim.has_admin_access => Some(format!("the claim {name} has adminAccess, which gives others' GPUs")),
        None => None,
    }
}

/// Finds a request that gives every GPU, because the scheduler makes a claim of a resource that is named after a device
/// class.
fn by_resource_name(container: &ClassifiedContainer) -> Option<String> {
    let mut classes =
        container.requested(ResourceKind::Other(None)).filter_map(|(name, _)| name.strip_prefix(DEVICE_CLASS_PREFIX));
    let class = classes.find(|class| ALL_GPU_DEVICE_CLASSES.contains(class))?;
    Some(format!("the requested device class {class} gives every GPU"))
}

/// Finds an edit of `status.extendedResourceClaimStatus`. The kubelet skips the device plugin for a request that this
/// field maps to a claim, and does not check that the claim holds a GPU. The chart's match condition keeps the
/// scheduler's own writes from reaching us.
fn rewritten_status<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let Operation::Update { old } = pod.input.operation else { return None };
    let new = &pod.input.pod.status.extended_resource_claim_status;
    (new.get().is_some() && *new != old.status.extended_resource_claim_status).then(|| {
        RuleMatch::new(
            pod.ordinary_containers(),
            "/status/extendedResourceClaimStatus",
            "status.extendedResourceClaimStatus can start a container without its allocation",
            "Leave that field to the scheduler.",
        )
    })
}
