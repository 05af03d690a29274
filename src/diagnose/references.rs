//! The ConfigMaps, Secrets and claims that pods refer to, each read once.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Gaps;
use super::survey::Survey;
use crate::cluster::{ReadError, Reader, UnlessForbidden};
use crate::engine::{self, Answer, Answers, Host, Lookup, LookupKind, Question, Sight, Verdict};
use crate::pod::Pod;

const AT_ONCE: usize = 16;

/// By namespace.
#[derive(Default)]
pub struct References(BTreeMap<String, Known>);

#[derive(Default)]
struct Known {
    asked: BTreeSet<Lookup>,
    answers: Answers,
}

static NOTHING: Known = Known { asked: BTreeSet::new(), answers: Answers::new() };

/// A pod or a template. It has a host if what its containers see is wanted.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub namespace: &'a str,
    pub question: Question<'a>,
    pub host: Option<Host<'a>>,
}

impl<'a> Case<'a> {
    pub fn stored(pod: &'a Pod<'a>, host: Option<Host<'a>>) -> Self {
        Self { namespace: &pod.metadata.namespace, question: Question::running(pod), host }
    }

    fn wants(&self, survey: &Survey) -> impl Iterator<Item = Lookup> + use<> {
        let policy = &survey.tenancy(self.namespace).policy;
        let for_verdict = engine::lookups(&self.question, policy, survey.facts(&NOTHING.answers)).into_iter();
        let for_sights = self.host.map(|host| engine::sources(self.question.pod, host, policy));
        let for_verdict = for_verdict.filter(|wanted| !matches!(wanted.kind, LookupKind::Node | LookupKind::ApiGroup));
        for_verdict.chain(for_sights.into_iter().flatten())
    }
}

impl References {
    pub async fn read(
        &mut self,
        reader: &Reader,
        survey: &Survey,
        cases: &[Case<'_>],
        gaps: &mut Gaps,
    ) -> Result<(), ReadError> {
        let mut new = Vec::new();
        for case in cases {
            for wanted in case.wants(survey) {
                if self.0.entry(case.namespace.to_owned()).or_default().asked.insert(wanted.clone()) {
                    new.push((case.namespace, wanted));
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
                gaps.blind(message).objects.push(format!("{namespace}/{}", wanted.name));
                continue;
            };
            known.answers.insert(wanted, found.map_or(Answer::Missing, |object| Answer::read(kind, &object)));
        }
        Ok(())
    }

    /// Lists come in the order of namespaces, so the others are not needed again.
    pub fn keep_only(&mut self, namespace: &str) {
        self.0.retain(|name, _| name == namespace);
    }

    fn of(&self, case: &Case) -> &Known {
        self.0.get(case.namespace).unwrap_or(&NOTHING)
    }

    pub fn answers(&self, case: &Case) -> &Answers {
        &self.of(case).answers
    }

    pub fn verdict(&self, survey: &Survey, case: &Case) -> Verdict {
        survey.verdict(&case.question, survey.tenancy(case.namespace), self.answers(case))
    }

    pub fn sights(&self, survey: &Survey, case: &Case) -> Vec<Sight> {
        let policy = &survey.tenancy(case.namespace).policy;
        let sights = |host| engine::sights(case.question.pod, host, policy, survey.facts(self.answers(case)));
        case.host.map(sights).unwrap_or_default()
    }
}
