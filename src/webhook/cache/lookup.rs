//! Reads the objects that a pod refers to, while its review waits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroupList;
use tokio::time::{Instant, timeout_at};

use super::cluster_cache::ClusterCache;
use super::live_reader::LiveReader;
use super::metrics::LookupOutcome;
use super::shared_reads::{ReadOutcome, unless_missing};
use super::trimmed_object::trimmed_object;
use crate::api_server::get_object;
use crate::gpu::{Answer, Answers, Lookup, LookupKind, ObjectKeys};
use crate::k8s::names;
use crate::webhook::log;

/// How long it is remembered that the cluster has DRA. Asking costs more than reading the claim.
const DRA_MEMORY: Duration = Duration::from_secs(60);
/// The most reads that one review has in the queue, so that other pods of its namespace get their turn.
const AT_ONCE: usize = 8;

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
        let answers = stream::iter(lookups).map(|lookup| async move {
            let answer = self.answer_one(namespace, is_enforced, &lookup, deadline).await;
            (lookup, answer.map_or(Answer::Failed, |found| found.unwrap_or(Answer::Missing)))
        });
        answers.buffer_unordered(AT_ONCE).collect().await
    }

    async fn answer_one(
        &self,
        namespace: &str,
        is_enforced: bool,
        lookup: &Lookup,
        deadline: Instant,
    ) -> Result<Option<Answer>, LookupFailure> {
        let Lookup { kind, name } = lookup;
        let is_dra_known = || self.dra_confirmed.lock().is_some_and(|time| time.elapsed() < DRA_MEMORY);
        if *kind == LookupKind::ApiGroup && is_dra_known() {
            return Ok(Some(Answer::Exists));
        }
        let read = async {
            if *kind == LookupKind::Secret {
                let holds_variable = self.secret_probes.holds_variable(namespace, name, is_enforced).await?;
                return Ok(Some(Answer::Keys(ObjectKeys::of_probed_secret(holds_variable))));
            }
            let key = (namespace.to_owned(), lookup.clone());
            self.object_reads.join_or_run(key.clone(), read_object(Arc::clone(&self.reader), key)).await
        };
        let answer = self.look_up(kind.into(), namespace, name, deadline, read).await;
        if *kind == LookupKind::ApiGroup && matches!(answer, Ok(Some(_))) {
            *self.dra_confirmed.lock() = Some(Instant::now());
        }
        answer
    }

    /// Runs and counts one read for a pod of this namespace.
    pub async fn look_up<T>(
        &self,
        kind: &'static str,
        namespace: &str,
        name: &str,
        deadline: Instant,
        read: impl Future<Output = ReadOutcome<T>>,
    ) -> Result<Option<T>, LookupFailure> {
        // Pods reach us before validation, and both names can become parts of a URL.
        if !names::is_object_name(name) || !names::is_object_name(namespace) {
            return Ok(None);
        }
        let (outcome, result) = if Instant::now() >= deadline {
            (LookupOutcome::Skipped, Err("the review has no time left, or too many reviews are waiting".into()))
        } else {
            match timeout_at(deadline, read).await {
                Ok(Ok(None)) => (LookupOutcome::Missing, Ok(None)),
                Ok(Ok(found)) => (LookupOutcome::Found, Ok(found)),
                Ok(Err(cause)) => (LookupOutcome::Failed, Err(cause)),
                Err(_) => (LookupOutcome::Timeout, Err("the API server did not answer in time".into())),
            }
        };
        self.metrics.count_lookup(kind, outcome);
        result.map_err(|cause| {
            log::failed_read(&format!("{kind} {name}, for a pod in {namespace}"), &cause);
            LookupFailure
        })
    }
}

async fn read_object(
    reader: Arc<LiveReader>,
    (namespace, Lookup { kind, name }): (String, Lookup),
) -> ReadOutcome<Answer> {
    let namespace = &*namespace;
    match kind {
        LookupKind::Node => {
            let decode = |json: &[u8]| serde_json::from_slice::<Node>(json).map(|node| Answer::Node(node.into()));
            unless_missing(reader.get(namespace, format!("/api/v1/nodes/{name}"), decode).await)
        }
        LookupKind::ApiGroup => {
            let decode = move |json: &[u8]| {
                let APIGroupList { groups } = serde_json::from_slice(json)?;
                Ok(groups.iter().any(|group| group.name == name).then_some(Answer::Exists))
            };
            reader.get(namespace, "/apis".into(), decode).await.map_err(|error| error.to_string().into())
        }
        _ => {
            let decode = move |json: &[u8]| trimmed_object(json).map(|object| Answer::read(kind, &object));
            let found = get_object(namespace, kind, &name, |path| reader.get(namespace, path, decode)).await;
            found.map_err(|error| error.to_string().into())
        }
    }
}
