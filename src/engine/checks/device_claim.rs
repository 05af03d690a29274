//! `device-claim`: some DRA claims give GPUs that were allocated to others. The guard `claims` stops new ones, and
//! this check stops pods that name an older one.

use std::collections::HashMap;

use crate::engine::claim::Claim;
use crate::engine::hit::Hit;
use crate::engine::member::Member;
use crate::engine::question::Occasion;
use crate::engine::requests::{ALL_GPU_DEVICE_CLASSES, DEVICE_CLASS_PREFIX, Meaning};
use crate::engine::subject::Subject;
use crate::text::Quoted;

const FIX: &str =
    "Claim GPUs of the class gpu.nvidia.com, without adminAccess. A node agent belongs in an excluded namespace.";

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let mut hits = wherever_it_runs(subject);
    hits.extend(rewritten_status(subject));
    hits
}

/// The containers that would get others' GPUs from a claim.
pub fn wherever_it_runs<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let causes: HashMap<_, _> = (subject.spec.resource_claims.iter())
        .filter_map(|reference| Some((&*reference.name, cause(&reference.name, subject.facts.claim(reference)?)?)))
        .collect();
    let hits = subject.restricted().filter_map(|member| {
        let by_claim = member.container.resources.claims.iter().find_map(|claim| causes.get(&*claim.name)).cloned();
        Some(Hit::on(member, "/resources", by_claim.or_else(|| by_resource_name(member))?, FIX))
    });
    hits.collect()
}

fn cause(name: &str, claim: &Claim) -> Option<String> {
    let name = Quoted(name);
    match claim.all_gpu_class() {
        Some(class) => Some(format!("the claim {name} is of the class {class}, which gives every GPU")),
        None if claim.has_admin_access => Some(format!("the claim {name} has adminAccess, which gives others' GPUs")),
        None => None,
    }
}

/// The scheduler makes a claim of a resource that is named after a device class.
fn by_resource_name(member: &Member) -> Option<String> {
    let mut classes =
        member.requested(Meaning::Other(None)).filter_map(|(name, _)| name.strip_prefix(DEVICE_CLASS_PREFIX));
    let class = classes.find(|class| ALL_GPU_DEVICE_CLASSES.contains(class))?;
    Some(format!("the requested device class {class} gives every GPU"))
}

/// The kubelet skips the device plugin for a request that this field maps to a claim, and does not check that the
/// claim holds a GPU. The scheduler's own writes never reach us: see the chart's match condition.
fn rewritten_status<'a>(subject: &Subject) -> Option<Hit<'a>> {
    let Occasion::Update { old } = subject.question.occasion else { return None };
    let new = &subject.question.pod.status.extended_resource_claim_status;
    (new.get().is_some() && *new != old.status.extended_resource_claim_status).then(|| {
        Hit::new(
            subject.ordinary(),
            "/status/extendedResourceClaimStatus",
            "status.extendedResourceClaimStatus can start a container without its allocation",
            "Leave that field to the scheduler.",
        )
    })
}
