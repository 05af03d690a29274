//! Live reads in the path of a request. All that one review needs share one deadline.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::cluster_cache::ClusterCache;
use super::metrics::LookupOutcome;
use crate::api_server::get_object;
use crate::gpu::{Answer, Answers, Lookup, LookupKind, ObjectKeys};
use crate::k8s::names;

/// The time for all of a review's look-ups. It is below the shortest timeout in the chart's registration, so that our
/// own message gets through.
const DEADLINE: Duration = Duration::from_secs(2);
/// How long it is remembered that the cluster has DRA. Asking costs more than reading the claim.
const DRA_MEMORY: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 8;
/// The most look-ups for one review, so that a pod that refers to more cannot make us flood the API server.
const MOST_LOOKUPS: usize = 256;

/// The deadline for the look-ups of a review that starts now.
pub fn deadline() -> Instant {
    Instant::now() + DEADLINE
}

/// A look-up has failed. The cause is logged where it arises.
pub struct LookupFailure;

impl ClusterCache {
    /// Makes a pod's look-ups. `is_enforced` says that the guards deny in this namespace, and so keep some answers
    /// true.
    pub async fn answer(
        &self,
        namespace: &str,
        is_enforced: bool,
        lookups: BTreeSet<Lookup>,
        deadline: Instant,
    ) -> Answers {
        let answers = stream::iter(lookups.into_iter().enumerate()).map(|(index, lookup)| async move {
            let deadline = if index < MOST_LOOKUPS { deadline } else { Instant::now() };
            let answer = self.answer_one(namespace, is_enforced, &lookup, deadline).await;
            (lookup, answer.map_or(Answer::Failed, |found| found.unwrap_or(Answer::Missing)))
        });
        answers.buffer_unordered(AT_ONCE).collect().await
    }

    async fn answer_one(
        &self,
        namespace: &str,
        is_enforced: bool,
        Lookup { kind, name }: &Lookup,
        deadline: Instant,
    ) -> Result<Option<Answer>, LookupFailure> {
        let is_dra_known = || self.dra_confirmed.lock().is_some_and(|time| time.elapsed() < DRA_MEMORY);
        if *kind == LookupKind::ApiGroup && is_dra_known() {
            return Ok(Some(Answer::Exists));
        }
        let read = async {
            anyhow::Ok(match kind {
                LookupKind::Node => {
                    Api::<Node>::all(self.client.clone()).get_opt(name).await?.map(|node| Answer::Node(node.into()))
                }
                LookupKind::ResourceClaim | LookupKind::ResourceClaimTemplate | LookupKind::ConfigMap => {
                    let object = get_object(&self.client, namespace, *kind, name).await?;
                    object.map(|object| Answer::read(*kind, &object).for_admission())
                }
                LookupKind::Secret if !names::is_object_name(namespace) => None,
                LookupKind::Secret => {
                    let probe = self.secret_probes.holds_variable(namespace, name, is_enforced);
                    Some(Answer::Keys(ObjectKeys::of_probed_secret(probe.await.map_err(anyhow::Error::msg)?)))
                }
                LookupKind::ApiGroup => {
                    let is_served = self.client.list_api_groups().await?.groups.iter().any(|group| group.name == *name);
                    *self.dra_confirmed.lock() = is_served.then(Instant::now);
                    is_served.then_some(Answer::Exists)
                }
            })
        };
        self.look_up(kind.into(), name, deadline, read).await
    }

    /// Runs and counts one read.
    pub async fn look_up<T>(
        &self,
        kind: &'static str,
        name: &str,
        deadline: Instant,
        read: impl Future<Output = Result<Option<T>, impl Display>>,
    ) -> Result<Option<T>, LookupFailure> {
        // Pods reach us before validation, and the name becomes part of a URL.
        if !names::is_object_name(name) {
            return Ok(None);
        }
        let (outcome, result) = if Instant::now() >= deadline {
            (LookupOutcome::Skipped, Err(LookupFailure))
        } else {
            match timeout_at(deadline, read).await {
                Ok(Ok(found)) => {
                    (if found.is_some() { LookupOutcome::Found } else { LookupOutcome::Missing }, Ok(found))
                }
                Ok(Err(error)) => {
                    warn!(kind, name, %error, "look-up failed");
                    (LookupOutcome::Failed, Err(LookupFailure))
                }
                Err(_) => {
                    warn!(kind, name, "look-up timed out");
                    (LookupOutcome::Timeout, Err(LookupFailure))
                }
            }
        };
        self.metrics.count_lookup(kind, outcome);
        result
    }
}
