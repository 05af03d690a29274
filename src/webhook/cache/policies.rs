//! Which policy a namespace has.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::core::PartialObjectMeta;
use tokio::time::Instant;

use super::cluster_cache::ClusterCache;
use super::lookup::LookupFailure;
use super::stores;
use super::stores::StoredPolicy;
use crate::policy;
use crate::policy::{Assignment, DEFAULT_POLICY, GpuPolicy, Mode, POLICY_LABEL, Policy};
use crate::rules::{Rule, Verdict};
use crate::text::Quoted;

impl ClusterCache {
    /// The policy, or the denial that new pods get for want of it. `modes` are those for which the
    /// API server makes this call.
    pub async fn policy_of(&self, namespace: &str, modes: &[Mode], deadline: Instant) -> Result<Arc<Policy>, Verdict> {
        let assignment = self
            .assignment(namespace, modes, deadline)
            .await
            .map_err(|LookupFailure| lookup_failed("namespace", namespace))?;
        let name = assignment.policy_name();
        let cached = self.policies.read().get(name).map(|stored| stored.decoded.clone());
        let decoded = match cached {
            Some(decoded) => Some(decoded),
            None if name == DEFAULT_POLICY => return Ok(Arc::clone(&self.fallback)),
            None => {
                let policies = Api::<GpuPolicy>::all(self.client.clone());
                let found = self.look_up(policy::KIND, name, deadline, policies.get_opt(name)).await;
                found
                    .map_err(|LookupFailure| lookup_failed(policy::KIND, name))?
                    .map(|object| StoredPolicy::from(object).decoded)
            }
        };
        let state = match decoded {
            Some(Ok(policy)) => return Ok(policy),
            Some(Err(_)) => "is invalid. Ask your cluster admin to correct it (kubectl describe gpupolicy says how)",
            None => "does not exist. Ask your cluster admin to create it",
        };
        let explanation = format!(
            "the namespace {} uses the GpuPolicy {}, which {state}, or to change the namespace's label {POLICY_LABEL}.",
            Quoted(namespace),
            Quoted(name),
        );
        Err(Verdict::unjudged(Rule::PolicyUnavailable, &explanation))
    }

    /// As far as the cache knows.
    pub fn mode_of(&self, namespace: &str) -> Mode {
        self.namespaces.read().get(namespace).and_then(|assignment| assignment.mode).unwrap_or(self.default_mode)
    }

    /// A call for a mode that the cache does not show means that the labels have just changed, and the
    /// policy label may have changed with them.
    async fn assignment(
        &self,
        namespace: &str,
        modes: &[Mode],
        deadline: Instant,
    ) -> Result<Assignment, LookupFailure> {
        let cached = match self.namespaces.read().get(namespace).cloned() {
            Some(cached) if modes.contains(&cached.mode.unwrap_or(self.default_mode)) => return Ok(cached),
            missing_or_stale => missing_or_stale,
        };
        let namespaces = Api::<PartialObjectMeta<Namespace>>::all(self.client.clone());
        match self.look_up("Namespace", namespace, deadline, namespaces.get_opt(namespace)).await {
            // The API server itself refuses a pod whose namespace does not exist.
            Ok(found) => Ok(found.map(stores::assignment).unwrap_or_default()),
            Err(failed) => cached.ok_or(failed),
        }
    }
}

fn lookup_failed(kind: &str, name: &str) -> Verdict {
    let explanation =
        format!("the {kind} {} could not be read. Try again; if it persists, tell your cluster admin.", Quoted(name));
    Verdict::unjudged(Rule::LookupFailed, &explanation)
}
