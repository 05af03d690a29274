//! Which policy a namespace has.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::core::PartialObjectMeta;
use tokio::time::Instant;

use super::cluster_cache::ClusterCache;
use super::lookup::LookupFailure;
use super::stores;
use crate::policy;
use crate::policy::{DeclaredPolicy, GpuPolicy, Mode, NamespaceAssignment, POLICY_LABEL, Policy, PolicyUnavailable};
use crate::rules::{CHECK_IDS, Verdict, lookup_failed, policy_unavailable};
use crate::text::Quoted;

impl ClusterCache {
    /// Returns a namespace's policy, or the denial that new pods get for want of it. `modes` are those for which the
    /// API server makes this call.
    pub async fn policy_of(&self, namespace: &str, modes: &[Mode], deadline: Instant) -> Result<Arc<Policy>, Verdict> {
        let assignment = self
            .assignment(namespace, modes, deadline)
            .await
            .map_err(|LookupFailure| unreadable("namespace", namespace))?;
        let name = assignment.policy_name();
        let cached = self.policies.read().set.get(name);
        // A policy and the label that names it are often applied together, so the cache may only be behind.
        let resolved = if matches!(cached, Err(PolicyUnavailable::Missing)) {
            let policies = Api::<GpuPolicy>::all(self.client.clone());
            let found = self.look_up(policy::KIND, name, deadline, policies.get_opt(name)).await;
            let found = found.map_err(|LookupFailure| unreadable(policy::KIND, name))?;
            let decoded = found.map(|object| DeclaredPolicy::from_stored(name, object.spec, &CHECK_IDS));
            decoded.map_or(cached, |decoded| self.policies.read().set.resolve(&decoded))
        } else {
            cached
        };
        let (state, fix) = match resolved {
            Ok(policy) => return Ok(policy),
            Err(state @ (PolicyUnavailable::Invalid | PolicyUnavailable::InvalidDefault)) => {
                (state, "correct it (kubectl describe gpupolicy says how)")
            }
            Err(state @ PolicyUnavailable::Missing) => (state, "create it"),
        };
        let explanation = format!(
            "the namespace {} uses the GpuPolicy {}, which {state}. Ask your cluster admin to {fix}, or to change the namespace's label {POLICY_LABEL}.",
            Quoted(namespace),
            Quoted(name),
        );
        Err(Verdict::unjudged(policy_unavailable::RULE, &explanation))
    }

    /// A namespace's mode, as far as the cache knows.
    pub fn mode_of(&self, namespace: &str) -> Mode {
        self.namespaces.read().get(namespace).and_then(|assignment| assignment.mode).unwrap_or(self.default_mode)
    }

    /// Returns a namespace's mode and policy name, and reads the namespace again if the cache is behind. A call for a
    /// mode that the cache does not show means that the labels have just changed, and the policy label may have changed
    /// with them.
    async fn assignment(
        &self,
        namespace: &str,
        modes: &[Mode],
        deadline: Instant,
    ) -> Result<NamespaceAssignment, LookupFailure> {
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

fn unreadable(kind: &str, name: &str) -> Verdict {
    let explanation =
        format!("the {kind} {} could not be read. Try again; if it persists, tell your cluster admin.", Quoted(name));
    Verdict::unjudged(lookup_failed::RULE, &explanation)
}
