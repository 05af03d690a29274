//! Live reads in the path of a request. All that one review needs share one deadline.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::Cluster;
use crate::engine::{Answer, Answers, DRA_GROUP, Keys, Lookup, LookupKind};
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
    /// `is_enforced` says that the guards deny in this namespace, and so keep some answers true.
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
    ) -> Result<Option<Answer>, Failed> {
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
                    let object = read(&self.client, namespace, *kind, name).await?;
                    object.map(|object| Answer::read(*kind, &object).for_admission())
                }
                LookupKind::Secret if !names::is_object_name(namespace) => None,
                LookupKind::Secret => {
                    let probe = self.secret_probes.holds_variable(namespace, name, is_enforced);
                    Some(Answer::Keys(Keys::of_probed_secret(probe.await.map_err(anyhow::Error::msg)?)))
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
    pub(super) async fn look_up<T>(
        &self,
        kind: &'static str,
        name: &str,
        deadline: Instant,
        read: impl Future<Output = Result<Option<T>, impl Display>>,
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
