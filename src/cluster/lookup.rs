//! Live reads in the path of a request. All that one review needs share one deadline.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::Cluster;
use crate::engine::{Answer, Answers, DRA_GROUP, Lookup, LookupKind};
use crate::pod::names;

/// Below the shortest timeout in the chart's registration, so that our own message gets through.
const DEADLINE: Duration = Duration::from_secs(2);
/// Asking whether DRA is on costs more than reading the claim.
const DRA_MEMORY: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 8;
/// Per review. A pod that refers to more cannot make us flood the API server.
const MOST_LOOKUPS: usize = 256;
/// Newest first: Kubernetes 1.34, 1.33 and 1.32.
pub(super) const DRA_VERSIONS: [&str; 3] = ["v1", "v1beta2", "v1beta1"];

pub fn deadline() -> Instant {
    Instant::now() + DEADLINE
}

/// The cause is logged where it arises.
pub struct Failed;

impl Cluster {
    pub async fn answer(&self, namespace: &str, lookups: BTreeSet<Lookup>, deadline: Instant) -> Answers {
        let answers = stream::iter(lookups.into_iter().enumerate()).map(|(index, lookup)| async move {
            let deadline = if index < MOST_LOOKUPS { deadline } else { Instant::now() };
            let answer = self.answer_one(namespace, &lookup, deadline).await?;
            Some((lookup, answer))
        });
        answers.buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await
    }

    async fn answer_one(&self, namespace: &str, Lookup { kind, name }: &Lookup, deadline: Instant) -> Option<Answer> {
        let kind_name: &str = kind.into();
        let read = async {
            Ok(match kind {
                LookupKind::Node => {
                    Api::<Node>::all(self.client.clone()).get_opt(name).await?.map(|node| Answer::Node(node.into()))
                }
                LookupKind::ResourceClaim | LookupKind::ResourceClaimTemplate => {
                    read(&self.client, namespace, *kind, name).await?.as_ref().map(Answer::from_claim)
                }
                LookupKind::ConfigMap | LookupKind::Secret => {
                    read(&self.client, namespace, *kind, name).await?.as_ref().map(Answer::from_keys)
                }
                LookupKind::ApiGroup => {
                    let is_served = self.client.list_api_groups().await?.groups.iter().any(|group| group.name == *name);
                    *self.dra_confirmed.lock() = is_served.then(Instant::now);
                    is_served.then_some(Answer::Exists)
                }
            })
        };
        let is_dra_known = || self.dra_confirmed.lock().is_some_and(|time| time.elapsed() < DRA_MEMORY);
        match kind {
            // We have no right to read tenants' Secrets. The chart's guard keeps the key out of them.
            LookupKind::Secret => return None,
            LookupKind::ApiGroup if is_dra_known() => return Some(Answer::Exists),
            _ => {}
        }
        Some(
            self.look_up(kind_name, name, deadline, read)
                .await
                .map_or(Answer::Failed, |found| found.unwrap_or(Answer::Missing)),
        )
    }

    /// Runs and counts one read.
    pub(super) async fn look_up<T>(
        &self,
        kind: &'static str,
        name: &str,
        deadline: Instant,
        read: impl Future<Output = kube::Result<Option<T>>>,
    ) -> Result<Option<T>, Failed> {
        // Pods reach us before validation, and the name becomes part of a URL.
        if !names::is_object_name(name) {
            return Ok(None);
        }
        let (outcome, result) = if Instant::now() >= deadline {
            ("skipped", Err(Failed))
        } else {
            match timeout_at(deadline, read).await {
                Ok(Ok(found)) => (if found.is_some() { "found" } else { "missing" }, Ok(found)),
                Ok(Err(error)) => {
                    warn!(kind, name, %error, "look-up failed");
                    ("failed", Err(Failed))
                }
                Err(_) => {
                    warn!(kind, name, "look-up timed out");
                    ("timeout", Err(Failed))
                }
            }
        };
        self.metrics.count_lookup(kind, outcome);
        result
    }
}

/// Reads a claim, a claim's template, a ConfigMap or a Secret, in the newest version that is served.
pub(super) async fn read(
    client: &Client,
    namespace: &str,
    kind: LookupKind,
    name: &str,
) -> kube::Result<Option<Value>> {
    let (group, versions) = match kind {
        LookupKind::ResourceClaim | LookupKind::ResourceClaimTemplate => (DRA_GROUP, &DRA_VERSIONS[..]),
        _ => ("", &["v1"][..]),
    };
    for version in versions.iter().filter(|_| names::is_object_name(namespace)) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind.into()));
        match Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource).get(name).await {
            Ok(object) => return Ok(Some(object.data)),
            // A 404 that names no object is about the API version.
            Err(kube::Error::Api(status)) if status.code == 404 => {
                if status.details.is_some_and(|details| !details.name.is_empty()) {
                    break;
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
