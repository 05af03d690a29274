//! Makes the reads that a review has asked for, and bounds the reviews that wait.

use tokio::time::Instant;

use super::cluster_cache::ClusterCache;
use crate::webhook::progress::{Gathered, WantedRead};

impl ClusterCache {
    /// Reads what a pod of this namespace needs, and adds it to what its review has gathered. Every read gives an
    /// outcome by the deadline, so that the next pass does not ask again.
    pub async fn gather(&self, namespace: &str, wanted: WantedRead, gathered: &mut Gathered, deadline: Instant) {
        let place = self.waiting_reviews.try_acquire();
        let deadline = if place.is_ok() { deadline } else { Instant::now() };
        match wanted {
            WantedRead::Policy => gathered.policy = Some(self.read_policy_of(namespace, deadline).await),
            WantedRead::Objects { lookups, is_enforced } => {
                gathered.answers.append(&mut self.answer(namespace, is_enforced, lookups, deadline).await);
            }
            WantedRead::NeighbouringPolicies => {
                gathered.neighbouring_policies = Some(self.neighbouring_policies(namespace, deadline).await);
            }
        }
    }
}
