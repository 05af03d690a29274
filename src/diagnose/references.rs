//! The ConfigMaps, Secrets and claims that pods refer to, each read once.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::client::{ClusterReader, ReadError, UnlessForbidden};
use super::report::Gaps;
use super::snapshot::ClusterSnapshot;
use super::visibility::{ContainerVisibility, PodLocation, container_visibility, variable_sources};
use crate::gpu::{Answer, Answers, Input, Lookup, LookupKind};
use crate::k8s::Pod;
use crate::rules::{Finding, Verdict, lookups, suggest_exceptions};

const AT_ONCE: usize = 16;

/// The objects that were read so far, by namespace.
#[derive(Default)]
pub struct References(BTreeMap<String, NamespaceReferences>);

#[derive(Default)]
struct NamespaceReferences {
    asked: BTreeSet<Lookup>,
    answers: Answers,
}

static NOTHING: NamespaceReferences = NamespaceReferences { asked: BTreeSet::new(), answers: Answers::new() };

/// A pod or a template whose references are to be read. It has a location if what its containers see is wanted too.
#[derive(Clone, Copy)]
pub struct PodQuery<'a> {
    pub input: Input<'a>,
    pub location: Option<PodLocation<'a>>,
}

impl<'a> PodQuery<'a> {
    /// The query for a stored pod.
    pub fn stored(pod: &'a Pod<'a>, location: Option<PodLocation<'a>>) -> Self {
        Self { input: Input::running(pod), location }
    }

    fn wants(&self, snapshot: &ClusterSnapshot) -> impl Iterator<Item = Lookup> + use<> {
        let policy = &snapshot.namespace_info(self.input.namespace).policy;
        let for_verdict = lookups(&self.input, policy, snapshot.facts(&NOTHING.answers)).into_iter();
        let for_sights = self.location.map(|location| variable_sources(self.input.pod, location, policy));
        let for_verdict = for_verdict.filter(|wanted| !matches!(wanted.kind, LookupKind::Node | LookupKind::ApiGroup));
        for_verdict.chain(for_sights.into_iter().flatten())
    }
}

impl References {
    /// Reads the objects that these pods refer to, unless they were read before.
    pub async fn read(
        &mut self,
        reader: &ClusterReader,
        snapshot: &ClusterSnapshot,
        queries: &[PodQuery<'_>],
        gaps: &mut Gaps,
    ) -> Result<(), ReadError> {
        let mut new = Vec::new();
        for query in queries {
            for wanted in query.wants(snapshot) {
                if self.0.entry(query.input.namespace.to_owned()).or_default().asked.insert(wanted.clone()) {
                    new.push((query.input.namespace, wanted));
                }
            }
        }
        let reads = stream::iter(new).map(async |(namespace, wanted)| {
            reader.look_up(namespace, &wanted).await.unless_forbidden().map(|found| (namespace, wanted, found))
        });
        let mut reads = reads.buffered(AT_ONCE);
        while let Some((namespace, wanted, found)) = reads.try_next().await? {
            let (known, kind) = (self.0.entry(namespace.to_owned()).or_default(), wanted.kind);
            let Some(found) = found else {
                let message =
                    format!("You may not read these {kind:?}s, so containers that use them are not fully checked:");
                gaps.note_blind_spot(message).objects.push(format!("{namespace}/{}", wanted.name));
                continue;
            };
            known.answers.insert(wanted, found.map_or(Answer::Missing, |object| Answer::read(kind, &object)));
        }
        Ok(())
    }

    /// Forgets all other namespaces. Lists come in the order of namespaces, so they are not needed again.
    pub fn keep_only(&mut self, namespace: &str) {
        self.0.retain(|name, _| name == namespace);
    }

    fn of(&self, query: &PodQuery) -> &NamespaceReferences {
        self.0.get(query.input.namespace).unwrap_or(&NOTHING)
    }

    /// The answers that were read in a pod's namespace.
    pub fn answers(&self, query: &PodQuery) -> &Answers {
        &self.of(query).answers
    }

    /// What `enforce` would answer to a pod.
    pub fn verdict(&self, snapshot: &ClusterSnapshot, query: &PodQuery) -> Verdict {
        snapshot.verdict(&query.input, snapshot.namespace_info(query.input.namespace), self.answers(query))
    }

    /// What `enforce` would say about a pod, with the exception that would lift each denial.
    pub fn findings(&self, snapshot: &ClusterSnapshot, query: &PodQuery) -> Vec<Finding> {
        let mut verdict = self.verdict(snapshot, query);
        suggest_exceptions(&query.input, &mut verdict);
        verdict.findings
    }

    /// What each of a pod's containers holds and sees.
    pub fn container_visibility(&self, snapshot: &ClusterSnapshot, query: &PodQuery) -> Vec<ContainerVisibility> {
        let policy = &snapshot.namespace_info(query.input.namespace).policy;
        let container_visibility =
            |location| container_visibility(query.input.pod, location, policy, snapshot.facts(self.answers(query)));
        query.location.map_or_default(container_visibility)
    }
}
