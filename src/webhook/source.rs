//! Where policies and facts come from.

use std::sync::Arc;

use crate::cluster::{self, Cluster};
use crate::engine::{self, Answers, Facts, Question, Verdict};
use crate::policy::{Mode, Policy};

pub enum Source {
    /// One policy for every namespace, no node known, and every RuntimeClass taken to exist.
    Standalone(Arc<Policy>),
    Cluster(Arc<Cluster>),
}

impl Source {
    /// Why the server is not ready, if it is not.
    pub(super) fn unreadiness(&self) -> Option<String> {
        let Self::Cluster(cluster) = self else { return None };
        let waiting: Vec<_> = cluster.unsynced().collect();
        (!waiting.is_empty()).then(|| format!("not ready: waiting for the first list of {}", waiting.join(", ")))
    }

    pub(super) fn enforces(&self, namespace: &str) -> bool {
        matches!(self, Self::Cluster(cluster) if cluster.mode_of(namespace) == Mode::Enforce)
    }

    /// `modes` are those for which the API server makes this call.
    pub(super) async fn judge(&self, question: &Question<'_>, namespace: &str, modes: &[Mode]) -> Verdict {
        let cluster = match self {
            Self::Standalone(policy) => return engine::judge(question, policy, Facts::NONE),
            Self::Cluster(cluster) => cluster,
        };
        let deadline = cluster::deadline();
        let policy = match cluster.policy_of(namespace, modes, deadline).await {
            Ok(policy) => policy,
            Err(denial) if question.is_creation() && !question.is_left_alone() => return denial,
            // Only new pods wait for their policy. Running ones can still be edited and debugged, safely.
            Err(_) => Arc::default(),
        };
        let mut answers = Answers::new();
        let lookups = cluster.with_facts(&answers, |facts| engine::lookups(question, &policy, facts));
        if !lookups.is_empty() {
            let is_enforced = modes.contains(&Mode::Enforce) && self.enforces(namespace);
            answers = Box::pin(cluster.answer(namespace, is_enforced, lookups, deadline)).await;
        }
        cluster.with_facts(&answers, |facts| engine::judge(question, &policy, facts))
    }
}
