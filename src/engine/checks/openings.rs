//! The tolerations that open GPU nodes to a pod without a GPU. Those with an excuse are
//! `incidental-toleration`'s, and the rest `stray-toleration`'s.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use crate::engine::hit::Hit;
use crate::engine::requests::Meaning;
use crate::engine::subject::Subject;
use crate::pod::{Taint, Toleration};

/// Why the author may not have meant the toleration, or even written it.
#[derive(Clone, Copy)]
pub enum Excuse {
    Wildcard,
    FromRuntimeClass,
    /// The ExtendedResourceToleration plugin adds a toleration for these two.
    ZeroGpus,
    UnknownResource,
    /// Kueue adds the tolerations of the flavor that it picks.
    Kueue,
}

/// A hit for each opening to which `describe` gives a cause and a fix.
pub fn hits<'a>(
    subject: &'a Subject<'a>,
    describe: impl Fn(Taint, Option<Excuse>) -> Option<(String, &'static str)>,
) -> Vec<Hit<'a>> {
    // DaemonSets belong on every node, and a claim may be for a device that only GPU nodes have.
    if subject.is_gpu_pod() || subject.is_daemon_set_pod() || !subject.spec.resource_claims.is_empty() {
        return Vec::new();
    }
    let of_pod = LazyCell::new(|| excuse_of_pod(subject));
    let mut named = BTreeSet::new();
    let own = subject.spec.tolerations.indexed().map(|(index, toleration)| (Some(index), toleration));
    let all = own.chain(subject.class_tolerations().iter().map(|toleration| (None, toleration)));
    let hits = all.filter_map(|(index, toleration)| {
        let taint = subject.policy.taints.iter().find(|taint| taint.is_touched_by(toleration))?;
        let (cause, fix) = describe(taint.as_taint(), excuse_of(subject, toleration).or_else(|| *of_pod))?;
        let pointer = index.map_or("/spec/runtimeClassName".into(), |index| format!("/spec/tolerations/{index}"));
        // Only a taint's first hit names all containers, or the work would be tolerations times containers.
        let containers = subject.ordinary().take(if named.insert(cause.clone()) { usize::MAX } else { 1 });
        let Toleration { key, operator, value, effect } = toleration;
        Some(Hit::new(containers, pointer, cause, fix).with_evidence([&**key, operator, value, effect]))
    });
    hits.collect()
}

fn excuse_of(subject: &Subject, toleration: &Toleration) -> Option<Excuse> {
    if subject.runtime_class().is_some_and(|class| class.tolerations.contains(toleration)) {
        Some(Excuse::FromRuntimeClass)
    } else {
        toleration.key.is_empty().then_some(Excuse::Wildcard)
    }
}

fn excuse_of_pod(subject: &Subject) -> Option<Excuse> {
    let mut requests = subject.members.iter().flat_map(|member| member.requests.values());
    let mut keys = subject.metadata.labels.iter().chain(subject.metadata.annotations.iter()).map(|(key, _)| key);
    requests
        .find_map(|request| match request.meaning {
            Meaning::Unknown => Some(Excuse::UnknownResource),
            meaning => (meaning.vendor().is_some() && request.count == 0).then_some(Excuse::ZeroGpus),
        })
        .or_else(|| keys.any(|key| key.starts_with("kueue.x-k8s.io/")).then_some(Excuse::Kueue))
}
