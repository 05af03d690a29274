//! What `enforce` would do to a workload, gathered from the verdicts on its template and its pods.

use serde::Serialize;

use crate::diagnose::visibility::{ContainerVisibility, Route};
use crate::gpu::{ClassifiedPod, Holding, Input};
use crate::policy::{Exception, LONGEST_LIST};
use crate::rules::{Action, Finding, Rule, Verdict, hide_gpus, keep_allocation, request_a_gpu, suggest_exceptions};
use crate::text::{Quoted, listed};

/// The rules whose warnings mean that a container loses a GPU which it seems to use.
const LOSSES: [&str; 3] = [hide_gpus::RULE.id, keep_allocation::RULE.id, "lost-gpu"];

/// What happens to a workload. The mildest comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Unchanged,
    Changed,
    Warned,
    LosesGpu,
    Denied,
}

/// A denial, a lost GPU or another warning.
#[derive(Serialize)]
pub struct PlannedFinding {
    pub outcome: Outcome,
    pub rule: Rule,
    pub containers: Vec<String>,
    pub message: String,
}

impl PlannedFinding {
    /// What makes two findings the same. Their messages may name different nodes.
    fn key(&self) -> (std::cmp::Reverse<Outcome>, &str, &[String]) {
        (std::cmp::Reverse(self.outcome), self.rule.id, &self.containers)
    }

    /// The loss of containers that can use a GPU under today's policy, and cannot under the proposed one.
    pub fn of_withdrawn_gpus(today: &ClassifiedPod, proposed: &ClassifiedPod) -> Option<Self> {
        let pairs = today.containers.iter().zip(&proposed.containers);
        let losers = pairs.filter(|(old, new)| old.holding != Holding::Nothing && new.holding == Holding::Nothing);
        Self::of_hidden_gpus(
            losers.map(|(old, _)| old.name()),
            "today's policy allows a GPU and the new one does not, so GPUs are hidden",
        )
    }

    /// The loss of containers that ask for GPUs through `envFrom`. Admission hides those without reading the object.
    pub fn of_env_from(containers: &[ContainerVisibility]) -> Option<Self> {
        let asks = |one: &&ContainerVisibility| one.leaks.iter().any(|leak| leak.route == Route::EnvFrom);
        Self::of_hidden_gpus(
            containers.iter().filter(|one| one.holds.is_empty()).filter(asks).map(|one| &*one.name),
            "envFrom sets NVIDIA_VISIBLE_DEVICES, but no GPU is requested, so GPUs are hidden",
        )
    }

    fn of_hidden_gpus<'a>(names: impl Iterator<Item = &'a str>, cause: &str) -> Option<Self> {
        let (rule, containers) = (hide_gpus::RULE, Vec::from_iter(names.map(str::to_owned)));
        let noun = match containers.len() {
            0 => return None,
            1 => "container",
            _ => "containers",
        };
        let names = listed(containers.iter().map(|name| Quoted(name)), 3);
        let message = format!("[{}] {noun} {names}: {cause}. To use one, {}.", rule.id, request_a_gpu!());
        Some(Self { outcome: Outcome::LosesGpu, rule, containers, message })
    }
}

/// Everything that `enforce` would do to one workload, each thing once.
#[derive(Default, Serialize)]
pub struct Effects {
    /// The worst of it.
    pub outcome: Outcome,
    /// The findings, the worst first.
    pub findings: Vec<PlannedFinding>,
    /// The mutations that the workload's pods get.
    pub changes: Vec<Rule>,
    /// The narrowest exceptions that would lift the denials.
    pub exceptions: Vec<Exception>,
}

impl Effects {
    /// Adds the verdict on the workload's template, or on one of its pods.
    pub fn add_verdict(&mut self, input: &Input, mut verdict: Verdict) {
        suggest_exceptions(input, &mut verdict);
        for Finding { rule, action, containers, message, exception, .. } in verdict.findings {
            let outcome = match action {
                Action::Excused => continue,
                Action::Change => {
                    self.outcome = self.outcome.max(Outcome::Changed);
                    self.changes.extend((!self.changes.contains(&rule)).then_some(rule));
                    continue;
                }
                Action::Warn if LOSSES.contains(&rule.id) => Outcome::LosesGpu,
                Action::Warn => Outcome::Warned,
                Action::Deny => Outcome::Denied,
            };
            self.add(PlannedFinding { outcome, rule, containers, message });
            // One more than a policy can hold is enough to tell that they do not fit.
            let is_wanted = |one: &Exception| self.exceptions.len() <= LONGEST_LIST && !self.exceptions.contains(one);
            let exception = exception.map(|boxed| *boxed).filter(is_wanted);
            self.exceptions.reserve_exact(usize::from(exception.is_some()));
            self.exceptions.extend(exception);
        }
    }

    /// Adds a finding, unless the workload has it already.
    pub fn add(&mut self, finding: PlannedFinding) {
        self.outcome = self.outcome.max(finding.outcome);
        if let Err(place) = self.position(&finding) {
            self.findings.reserve_exact(1);
            self.findings.insert(place, finding);
        }
    }

    /// Makes warnings of the losses, for a workload that runs where there is no GPU to lose.
    pub fn discount_losses(&mut self) {
        let discount = |outcome| if outcome == Outcome::LosesGpu { Outcome::Warned } else { outcome };
        self.outcome = discount(self.outcome);
        for finding in std::mem::take(&mut self.findings) {
            self.add(PlannedFinding { outcome: discount(finding.outcome), ..finding });
        }
    }

    /// The findings that the other side of a comparison lacks.
    pub fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a PlannedFinding> {
        self.findings.iter().filter(|finding| other.position(finding).is_err())
    }

    fn position(&self, finding: &PlannedFinding) -> Result<usize, usize> {
        self.findings.binary_search_by(|known| known.key().cmp(&finding.key()))
    }
}
