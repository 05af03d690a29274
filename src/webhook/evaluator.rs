//! Where policies and facts come from.

use std::sync::Arc;

use time::OffsetDateTime;

use super::cache::{ClusterCache, deadline};
use crate::gpu::{Answers, Facts, Input};
use crate::policy::{Mode, Policy};
use crate::rules::{Verdict, evaluate, lookups};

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

    /// Fetches a pod's policy and facts, and evaluates it. `modes` are those for which the API server makes this call.
    pub async fn evaluate(&self, input: &Input<'_>, modes: &[Mode]) -> Verdict {
        let namespace = input.namespace;
        let cluster = match self {
            Self::Standalone(policy) => {
                return evaluate(input, policy, Facts { now: OffsetDateTime::now_utc(), ..Facts::NONE });
            }
            Self::Cluster(cluster) => cluster,
        };
        let deadline = deadline();
        let policy = match cluster.policy_of(namespace, modes, deadline).await {
            Ok(policy) => policy,
            Err(denial) if input.is_creation() && !input.is_left_alone() => return denial,
            // Only new pods wait for their policy. Running ones can still be edited and debugged, safely.
            Err(_) => Arc::default(),
        };
        let mut answers = Answers::new();
        let lookups = cluster.with_facts(&answers, |facts| lookups(input, &policy, facts));
        if !lookups.is_empty() {
            let is_enforced = modes.contains(&Mode::Enforce) && self.enforces(namespace);
            answers = Box::pin(cluster.answer(namespace, is_enforced, lookups, deadline)).await;
        }
        cluster.with_facts(&answers, |facts| evaluate(input, &policy, facts))
    }
}
