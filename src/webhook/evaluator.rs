//! Where policies and facts come from.

use std::borrow::Cow;
use std::sync::Arc;

use time::OffsetDateTime;

use super::cache::{ClusterCache, EDIT_MEMORY};
use super::progress::{Gathered, Need, WantedRead};
use crate::gpu::{Answer, Facts, Input, Scope};
use crate::policy::{Mode, Policy};
use crate::rules::{Action, Verdict, evaluate, evaluation_steps, lookups, policy_edit};

/// The most look-ups for one review, so that a pod that refers to more cannot make us flood the API server.
const MOST_LOOKUPS: usize = 256;

/// Evaluates pods, with or without a cluster.
pub enum Evaluator {
    /// There is one policy for every namespace, no node is known, and every RuntimeClass is taken to exist.
    Standalone(Arc<Policy>),
    Cluster(Arc<ClusterCache>),
}

impl Evaluator {
    /// Why the server is not ready, if it is not.
    pub fn unreadiness(&self) -> Option<String> {
        let Self::Cluster(cluster) = self else { return None };
        let waiting: Vec<_> = cluster.unsynced().collect();
        (!waiting.is_empty()).then(|| format!("not ready: waiting for the first list of {}", waiting.join(", ")))
    }

    /// Whether a namespace is in `enforce`, as far as is known.
    pub fn enforces(&self, namespace: &str) -> bool {
        matches!(self, Self::Cluster(cluster) if cluster.mode_of(namespace) == Mode::Enforce)
    }

    /// Whether a new pod that passes the checks in `/mutate` needs no second call.
    pub fn allows_one_call(&self) -> bool {
        matches!(self, Self::Cluster(cluster) if cluster.allows_one_call())
    }

    /// Evaluates a pod, or says what is needed first. `modes` are those for which the API server makes this call.
    pub fn evaluate(&self, input: &Input, modes: &[Mode], gathered: &mut Gathered) -> Result<Verdict, Need> {
        let cluster = match self {
            Self::Standalone(policy) => {
                let facts = Facts { now: OffsetDateTime::now_utc(), ..Facts::NONE };
                let is_allowed = gathered.effort.allows_steps(evaluation_steps(input, policy, facts));
                return is_allowed.then(|| evaluate(input, policy, facts)).ok_or(Need::OwnThread);
            }
            Self::Cluster(cluster) => cluster,
        };
        if gathered.policy.is_none() {
            gathered.policy = cluster.cached_policy_of(input.namespace, modes);
        }
        let pass = ClusterPass { cluster, input, modes, gathered };
        let policy = match &gathered.policy {
            None => return Err(pass.need(WantedRead::Policy)),
            Some(Ok(policy)) => Arc::clone(policy),
            Some(Err(denial)) if input.is_creation() && !input.is_left_alone() => return Ok(denial.clone()),
            // Only new pods wait for their policy. Running ones can still be edited and debugged, safely.
            Some(Err(_)) => Arc::default(),
        };
        cluster.with_facts(&gathered.answers, gathered.effort, |facts| {
            let verdict = pass.evaluate(&policy, facts)?;
            let follows_mutation = input.scope == Scope::Checks && input.has_new_containers();
            if follows_mutation && policy_edit::may_be_due_to_an_edit(&verdict, input) {
                return pass.allow_for_edits(verdict, &policy, facts);
            }
            Ok(verdict)
        })
    }
}

/// One pass over a pod, in a cluster.
struct ClusterPass<'a> {
    cluster: &'a ClusterCache,
    input: &'a Input<'a>,
    modes: &'a [Mode],
    gathered: &'a Gathered,
}

impl ClusterPass<'_> {
    fn need(&self, wanted: WantedRead) -> Need {
        Need::Read { namespace: self.input.namespace.to_owned(), wanted }
    }

    fn evaluate(&self, policy: &Policy, facts: Facts) -> Result<Verdict, Need> {
        if !self.gathered.effort.allows_steps(evaluation_steps(self.input, policy, facts)) {
            return Err(Need::OwnThread);
        }
        let mut unanswered = lookups(self.input, policy, facts);
        unanswered.retain(|lookup| !facts.answers.contains_key(lookup));
        let mut answers = Cow::Borrowed(facts.answers);
        if !unanswered.is_empty() {
            if let allowed @ 1.. = MOST_LOOKUPS.saturating_sub(answers.len()) {
                let is_enforced =
                    self.modes.contains(&Mode::Enforce) && self.cluster.mode_of(self.input.namespace) == Mode::Enforce;
                let lookups = unanswered.into_iter().take(allowed).collect();
                return Err(self.need(WantedRead::Objects { lookups, is_enforced }));
            }
            answers.to_mut().extend(unanswered.into_iter().map(|lookup| (lookup, Answer::Failed)));
        }
        Ok(evaluate(self.input, policy, Facts { answers: &answers, ..facts }))
    }

    /// Lifts a denial if the pod has just what it would have got before an edit, or from a replica that saw the edit
    /// first. Such a pod is the same as one that was created a moment earlier or later.
    fn allow_for_edits(&self, mut denial: Verdict, in_force: &Policy, facts: Facts) -> Result<Verdict, Need> {
        let Some(others) = &self.gathered.neighbouring_policies else {
            return Err(self.need(WantedRead::NeighbouringPolicies));
        };
        // A permission can run out between the two calls too.
        let earlier = Facts { now: facts.now - EDIT_MEMORY, ..facts };
        for other in others {
            if !self.gathered.effort.allows_steps(evaluation_steps(self.input, other, facts)) {
                return Err(Need::OwnThread);
            }
            if let Some(policy) = policy_edit::as_mutated_by(&denial, self.input, in_force, other, earlier) {
                let verdict = self.evaluate(&policy, earlier)?;
                if verdict.allowed() {
                    return Ok(verdict);
                }
            }
        }
        if self.cluster.has_just_opted_in(self.input.namespace)
            && policy_edit::may_be_due_to_opting_in(&denial, self.input)
        {
            denial.findings.retain(|finding| finding.action != Action::Deny);
        }
        Ok(denial)
    }
}
