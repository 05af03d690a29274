//! Which policy a namespace has, and which it had a moment ago.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::cluster_cache::ClusterCache;
use super::lookup::LookupFailure;
use super::recent_edits::EDIT_MEMORY;
use super::shared_reads::unless_missing;
use super::stores;
use crate::policy;
use crate::policy::{
    DEFAULT_POLICY, DeclaredPolicy, DecodedPolicy, GpuPolicy, Mode, NamespaceAssignment, POLICY_LABEL, Policy,
    PolicyUnavailable, ResolvedPolicy, inherit,
};
use crate::rules::{CHECK_IDS, Verdict, lookup_failed, policy_unavailable};
use crate::text::Quoted;

/// The most earlier policies by which a pod is judged again.
const MOST_FORMER_POLICIES: usize = 4;
/// How long after a namespace has opted in a pod may still arrive that the API server did not send to `/mutate`. It is
/// short, because such a pod is admitted unchanged.
const OPT_IN_MEMORY: Duration = Duration::from_secs(1);
/// The time that our watches get to bring an edit which the API server has already acted on.
const WATCH_DELAY: Duration = Duration::from_millis(50);

impl ClusterCache {
    /// Returns a namespace's policy, or the denial that new pods get for want of it. `modes` are those for which the
    /// API server makes this call.
    ///
    /// `None` means that the caches may be behind. A call for a mode that they do not show means that the labels have
    /// just changed, and a policy is often applied together with the label that names it.
    pub fn cached_policy_of(&self, namespace: &str, modes: &[Mode]) -> Option<Result<Arc<Policy>, Verdict>> {
        let namespaces = self.namespaces.read();
        let assignment = namespaces.by_name.get(namespace)?;
        let name = assignment.policy_name();
        match self.policies.read().set.get(name) {
            _ if !modes.contains(&assignment.mode.unwrap_or(self.default_mode)) => None,
            Err(PolicyUnavailable::Missing) => None,
            resolved => Some(resolved.map_err(|state| unavailable(namespace, name, state))),
        }
    }

    /// Reads what the caches lack to tell a namespace's policy.
    pub async fn read_policy_of(&self, namespace: &str, deadline: Instant) -> Result<Arc<Policy>, Verdict> {
        let assignment = self.read_assignment(namespace, deadline).await.ok();
        let assignment = assignment.or_else(|| self.namespaces.read().by_name.get(namespace).cloned());
        let assignment = assignment.ok_or_else(|| unreadable("namespace", namespace))?;
        let name = assignment.policy_name();
        let mut resolved = self.policies.read().set.get(name);
        if matches!(resolved, Err(PolicyUnavailable::Missing)) {
            let found = self.read_policy(namespace, name, deadline).await;
            if let Some(decoded) = found.map_err(|LookupFailure| unreadable(policy::KIND, name))? {
                resolved = self.policies.read().set.resolve(&decoded);
            }
        }
        resolved.map_err(|state| unavailable(namespace, name, state))
    }

    /// The policies under which a pod that is being validated may have been mutated: the one that is stored now, which
    /// another replica may have seen first, and those that were in force a moment ago.
    pub async fn neighbouring_policies(&self, namespace: &str, deadline: Instant) -> Vec<Arc<Policy>> {
        let (stored, ()) = tokio::join!(self.read_stored_policy(namespace, deadline), sleep(WATCH_DELAY));
        let (namespaces, policies) = (self.namespaces.read(), self.policies.read());
        let assignments =
            namespaces.by_name.get(namespace).into_iter().chain(namespaces.edits.of(namespace, EDIT_MEMORY));
        let known = assignments.map(NamespaceAssignment::policy_name).flat_map(|name| {
            policies.set.get(name).ok().into_iter().chain(policies.edits.of(name, EDIT_MEMORY).cloned())
        });
        let mut all = Vec::from_iter(stored.ok().and_then(Result::ok));
        for policy in known {
            if all.len() <= MOST_FORMER_POLICIES && !all.contains(&policy) {
                all.push(policy);
            }
        }
        all
    }

    /// A namespace's mode, as far as the cache knows.
    pub fn mode_of(&self, namespace: &str) -> Mode {
        let mode = self.namespaces.read().by_name.get(namespace).and_then(|assignment| assignment.mode);
        mode.unwrap_or(self.default_mode)
    }

    /// Whether a namespace was in another mode than `enforce` a moment ago.
    pub fn has_just_opted_in(&self, namespace: &str) -> bool {
        let namespaces = self.namespaces.read();
        let mut earlier = namespaces.edits.of(namespace, OPT_IN_MEMORY);
        earlier.any(|assignment| assignment.mode.unwrap_or(self.default_mode) != Mode::Enforce)
    }

    /// Reads a namespace's policy without the caches.
    async fn read_stored_policy(&self, namespace: &str, deadline: Instant) -> Result<ResolvedPolicy, LookupFailure> {
        let assignment = self.read_assignment(namespace, deadline).await?;
        let fallback = Ok(Arc::clone(&self.fallback));
        let default = self.read_policy(namespace, DEFAULT_POLICY, deadline).await?;
        let default = default.map(|decoded| inherit(&decoded, &fallback)).unwrap_or(fallback);
        if assignment.policy_name() == DEFAULT_POLICY {
            return Ok(default);
        }
        let own = self.read_policy(namespace, assignment.policy_name(), deadline).await?;
        Ok(own.map_or(Err(PolicyUnavailable::Missing), |decoded| inherit(&decoded, &default)))
    }

    async fn read_assignment(&self, namespace: &str, deadline: Instant) -> Result<NamespaceAssignment, LookupFailure> {
        let (reader, name) = (Arc::clone(&self.reader), namespace.to_owned());
        let read = self.namespace_reads.join_or_run(name.clone(), async move {
            let decode = |json: &[u8]| serde_json::from_slice(json).map(stores::assignment);
            unless_missing(reader.get(&name, format!("/api/v1/namespaces/{name}"), decode).await)
        });
        // The API server itself refuses a pod whose namespace does not exist.
        Ok(self.look_up("Namespace", namespace, namespace, deadline, read).await?.unwrap_or_default())
    }

    async fn read_policy(
        &self,
        namespace: &str,
        name: &str,
        deadline: Instant,
    ) -> Result<Option<DecodedPolicy>, LookupFailure> {
        let (reader, asker, owned_name) = (Arc::clone(&self.reader), namespace.to_owned(), name.to_owned());
        let read = self.policy_reads.join_or_run(name.to_owned(), async move {
            let path = format!("/apis/{}/gpupolicies/{owned_name}", policy::API_VERSION);
            let decode = move |json: &[u8]| {
                let object: GpuPolicy = serde_json::from_slice(json)?;
                Ok(DeclaredPolicy::from_stored(&owned_name, object.spec, &CHECK_IDS))
            };
            unless_missing(reader.get(&asker, path, decode).await)
        });
        self.look_up(policy::KIND, namespace, name, deadline, read).await
    }
}

fn unavailable(namespace: &str, name: &str, state: PolicyUnavailable) -> Verdict {
    let fix = match state {
        PolicyUnavailable::Invalid | PolicyUnavailable::InvalidDefault => {
            "correct it (kubectl describe gpupolicy says how)"
        }
        PolicyUnavailable::Missing => "create it",
    };
    let explanation = format!(
        "the namespace {} uses the GpuPolicy {}, which {state}. Ask your cluster admin to {fix}, or to change the namespace's label {POLICY_LABEL}.",
        Quoted(namespace),
        Quoted(name),
    );
    Verdict::unjudged(policy_unavailable::RULE, &explanation)
}

fn unreadable(kind: &str, name: &str) -> Verdict {
    let explanation =
        format!("the {kind} {} could not be read. Try again; if it persists, tell your cluster admin.", Quoted(name));
    Verdict::unjudged(lookup_failed::RULE, &explanation)
}
