//! `incidental-toleration`: a stray toleration that the author may not have meant, or even written.
//! Denying those would stop pods whose authors can do little about it.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::stray_toleration::{Opening, openings};
use crate::engine::hit::Hit;
use crate::engine::requests::Meaning;
use crate::engine::subject::Subject;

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

pub struct Excuses<'a> {
    subject: &'a Subject<'a>,
    of_pod: OnceCell<Option<Excuse>>,
}

impl<'a> Excuses<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Self { subject, of_pod: OnceCell::new() }
    }

    pub fn of(&self, opening: &Opening) -> Option<Excuse> {
        if self.subject.runtime_class().is_some_and(|class| class.tolerations.contains(opening.toleration)) {
            Some(Excuse::FromRuntimeClass)
        } else if opening.toleration.key.is_empty() {
            Some(Excuse::Wildcard)
        } else {
            *self.of_pod.get_or_init(|| excuse_of_pod(self.subject))
        }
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

pub fn find<'a>(subject: &'a Subject<'a>) -> Vec<Hit<'a>> {
    let (excuses, mut named) = (Excuses::new(subject), BTreeSet::new());
    let hits = openings(subject).into_iter().filter_map(|opening| {
        let fix = match excuses.of(&opening)? {
            Excuse::Wildcard => "A toleration without a key matches every taint: give it the key that you mean.",
            Excuse::FromRuntimeClass => {
                "Its runtimeClassName brings that toleration: remove the class if it is not needed."
            }
            Excuse::ZeroGpus => "Remove the request for 0 GPUs, which can add that toleration, and the toleration.",
            Excuse::UnknownResource => {
                "If its nvidia.com resource is a GPU, ask your cluster admin to list it in extraResources."
            }
            Excuse::Kueue => {
                "Kueue may have added that toleration: use a queue without GPUs, or remove it if it is yours."
            }
        };
        let cause = format!(
            "no GPU is requested, but the pod tolerates {} and may land on a GPU node",
            opening.taint.as_taint()
        );
        Some(opening.hit(subject, cause, fix, &mut named))
    });
    hits.collect()
}
