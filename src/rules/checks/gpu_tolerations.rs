//! The tolerations that open GPU nodes to a pod without a GPU. `incidental-toleration` reports those that have an
//! `IncidentalCause`, and `stray-toleration` reports the rest.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use crate::gpu::{ClassifiedPod, ResourceKind};
use crate::k8s::{Taint, Toleration};
use crate::rules::rule_match::RuleMatch;

/// Why the author may not have meant the toleration, or even written it.
#[derive(Clone, Copy)]
pub enum IncidentalCause {
    Wildcard,
    FromRuntimeClass,
    /// The ExtendedResourceToleration plugin adds a toleration for these two.
    ZeroGpus,
    UnknownResource,
    /// Kueue adds the tolerations of the flavor that it picks.
    Kueue,
    /// KubeVirt's helper pods copy the tolerations of their virtual machine, and must run on its node.
    KubeVirt,
}

/// Returns a match for each such toleration to which `describe` gives a cause and a fix.
pub fn matches<'a>(
    pod: &'a ClassifiedPod<'a>,
    describe: impl Fn(Taint, Option<IncidentalCause>) -> Option<(String, &'static str)>,
) -> Vec<RuleMatch<'a>> {
    // DaemonSets belong on every node, and a claim may be for a device that only GPU nodes have.
    if pod.is_gpu_pod() || pod.is_daemon_set_pod() || !pod.spec.resource_claims.is_empty() {
        return Vec::new();
    }
    let of_pod = LazyCell::new(|| incidental_cause_of_pod(pod));
    let mut named = BTreeSet::new();
    let own = pod.spec.tolerations.indexed().map(|(index, toleration)| (Some(index), toleration));
    let all = own.chain(pod.class_tolerations().iter().map(|toleration| (None, toleration)));
    let matches = all.filter_map(|(index, toleration)| {
        let taint = pod.policy.taints.iter().find(|taint| taint.is_touched_by(toleration))?;
        let (cause, fix) = describe(taint.as_taint(), incidental_cause_of(pod, toleration).or_else(|| *of_pod))?;
        let pointer = index.map_or("/spec/runtimeClassName".into(), |index| format!("/spec/tolerations/{index}"));
        // Only a taint's first match names all containers. Otherwise the work would grow as tolerations times
        // containers.
        let containers = pod.ordinary_containers().take(if named.insert(cause.clone()) { usize::MAX } else { 1 });
        let Toleration { key, operator, value, effect } = toleration;
        Some(RuleMatch::new(containers, pointer, cause, fix).with_evidence([&**key, operator, value, effect]))
    });
    matches.collect()
}

fn incidental_cause_of(pod: &ClassifiedPod, toleration: &Toleration) -> Option<IncidentalCause> {
    if pod.runtime_class().is_some_and(|class| class.tolerations.contains(toleration)) {
        Some(IncidentalCause::FromRuntimeClass)
    } else {
        toleration.key.is_empty().then_some(IncidentalCause::Wildcard)
    }
}

fn incidental_cause_of_pod(pod: &ClassifiedPod) -> Option<IncidentalCause> {
    let mut requests = pod.containers.iter().flat_map(|container| container.requests.values());
    let mut keys = pod.metadata.labels.iter().chain(pod.metadata.annotations.iter()).map(|(key, _)| key);
    requests
        .find_map(|request| match request.resource_kind {
            ResourceKind::Unknown => Some(IncidentalCause::UnknownResource),
            ResourceKind::NamedLikeGpu => (request.count > 0).then_some(IncidentalCause::UnknownResource),
            resource_kind => {
                (resource_kind.vendor().is_some() && request.count == 0).then_some(IncidentalCause::ZeroGpus)
            }
        })
        .or_else(|| keys.any(|key| key.starts_with("kueue.x-k8s.io/")).then_some(IncidentalCause::Kueue))
        .or_else(|| pod.metadata.labels.get("kubevirt.io").map(|_| IncidentalCause::KubeVirt))
}
