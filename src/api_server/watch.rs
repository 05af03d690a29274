//! The one loop that lists a kind of object, watches it, and lists it again.
//!
//! kube's own watcher resumes a lost watch from the revision that it knows. After a restore of etcd that revision is
//! of another history, and the cache would stay wrong.

use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::client::{ApiClient, CallError};

/// How long one watch request lasts. One that ends sooner, or is not over five seconds later, has lost its connection.
const WATCH_LENGTH: Duration = Duration::from_secs(20);
const WATCH_PATIENCE: Duration = Duration::from_secs(25);
const PAGE_PATIENCE: Duration = Duration::from_secs(20);
/// The most objects in a page. They are trimmed on arrival, so one page is what a list costs in memory.
const PAGE_SIZE: u32 = 100;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How often to ask again for an API that the cluster does not serve.
const ABSENT_API_PAUSE: Duration = Duration::from_secs(30);

/// What to follow.
pub struct WatchOptions<'a> {
    pub kind: &'a str,
    /// The name of the one object to follow. `None` follows all.
    pub name: Option<&'a str>,
    /// How often to list again while nothing fails, in case the watch has missed something.
    pub relist: Duration,
}

/// What the loop reports.
#[derive(Debug)]
pub enum WatchUpdate<K> {
    ListStarted,
    Listed(K),
    ListEnded,
    Changed(K),
    Deleted(K),
    /// The API server has shown that nothing has changed.
    Confirmed,
    /// A list or a watch has failed. The cause is logged already, and the loop tries again.
    Failed,
}

/// Follows a kind of object for ever, and reports each update.
///
/// `locate` says where the kind is served, and is asked again before each list. If it answers `None`, the cluster lacks
/// that API, which is reported as an empty list.
pub async fn watch_objects<K, Located>(
    client: &ApiClient,
    options: WatchOptions<'_>,
    locate: impl Fn(Client) -> Located,
    mut report: impl FnMut(WatchUpdate<K>),
) where
    K: Resource + Clone + DeserializeOwned + Debug,
    Located: Future<Output = kube::Result<Option<Api<K>>>>,
{
    let fields = options.name.map(|name| format!("metadata.name={name}"));
    let mut backoff = Backoff { pause: FIRST_PAUSE, last_failure: Instant::now() };
    let mut is_absent = false;
    loop {
        let list_and_watch = async {
            let Some(api) = client.within(PAGE_PATIENCE, locate(client.current())).await? else {
                if !std::mem::replace(&mut is_absent, true) {
                    [WatchUpdate::ListStarted, WatchUpdate::ListEnded].into_iter().for_each(&mut report);
                }
                report(WatchUpdate::Confirmed);
                sleep(ABSENT_API_PAUSE).await;
                return Ok(());
            };
            is_absent = false;
            let mut version = list(client, &api, &fields, &mut report).await?;
            let listed = Instant::now();
            while listed.elapsed() < options.relist {
                watch(client, &api, &fields, &mut version, &mut report).await?;
            }
            Ok::<_, CallError>(())
        };
        if let Err(error) = list_and_watch.await {
            report(WatchUpdate::Failed);
            sleep(backoff.after_failure(options.kind, &error)).await;
        }
    }
}

/// Lists all objects, and returns the revision of the list.
async fn list<K: Clone + DeserializeOwned + Debug>(
    client: &ApiClient,
    api: &Api<K>,
    fields: &Option<String>,
    report: &mut impl FnMut(WatchUpdate<K>),
) -> Result<String, CallError> {
    report(WatchUpdate::ListStarted);
    let mut parameters = ListParams { field_selector: fields.clone(), limit: Some(PAGE_SIZE), ..Default::default() };
    loop {
        let page = client.within(PAGE_PATIENCE, api.list(&parameters)).await?;
        page.items.into_iter().map(WatchUpdate::Listed).for_each(&mut *report);
        parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if parameters.continue_token.is_none() {
            report(WatchUpdate::ListEnded);
            return Ok(page.metadata.resource_version.unwrap_or_default());
        }
    }
}

/// Runs one watch request to its end, and moves the revision along.
async fn watch<K: Resource + Clone + DeserializeOwned + Debug>(
    client: &ApiClient,
    api: &Api<K>,
    fields: &Option<String>,
    version: &mut String,
    report: &mut impl FnMut(WatchUpdate<K>),
) -> Result<(), CallError> {
    let timeout = Some(WATCH_LENGTH.as_secs() as u32);
    let parameters = WatchParams { field_selector: fields.clone(), timeout, ..Default::default() };
    let (start, first_version) = (Instant::now(), version.clone());
    let follow = async {
        let mut events = pin!(api.watch(&parameters, &first_version).await?);
        while let Some(event) = events.try_next().await? {
            let (reached, update) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    (object.resource_version(), WatchUpdate::Changed(object))
                }
                WatchEvent::Deleted(object) => (object.resource_version(), WatchUpdate::Deleted(object)),
                WatchEvent::Bookmark(bookmark) => (Some(bookmark.metadata.resource_version), WatchUpdate::Confirmed),
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            *version = reached.unwrap_or_default();
            report(update);
        }
        Ok(())
    };
    client.within(WATCH_PATIENCE, follow).await?;
    // kube reports a broken connection as the end of the stream.
    if start.elapsed() < WATCH_LENGTH - Duration::from_secs(1) {
        client.replace_pool();
        return Err(CallError::ConnectionLost);
    }
    report(WatchUpdate::Confirmed);
    Ok(())
}

/// The pause between attempts.
struct Backoff {
    pause: Duration,
    last_failure: Instant,
}

impl Backoff {
    /// Logs a failure, and returns how long to pause.
    fn after_failure(&mut self, kind: &str, error: &CallError) -> Duration {
        let was_healthy = self.last_failure.elapsed() > LONGEST_PAUSE * 4;
        self.pause = if was_healthy { FIRST_PAUSE } else { LONGEST_PAUSE.min(self.pause * 2) };
        self.last_failure = Instant::now();
        warn!(kind, %error, retry_ms = self.pause.as_millis() as u64, "watch failed");
        self.pause
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use k8s_openapi::api::core::v1::Namespace;
    use kube::client::Body;
    use parking_lot::Mutex;

    use super::*;

    /// Returns the seconds at which the first three lists start, if lists and watches take so many seconds.
    async fn list_times(list_seconds: u64, watch_seconds: u64) -> Vec<u64> {
        let (start, times) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
        let recorded = Arc::clone(&times);
        let api_server = tower::service_fn(move |request: http::Request<Body>| {
            let is_watch = request.uri().to_string().contains("watch=true");
            recorded.lock().extend((!is_watch).then(|| start.elapsed().as_secs()));
            async move {
                sleep(Duration::from_secs(if is_watch { watch_seconds } else { list_seconds })).await;
                let body = if is_watch { "" } else { r#"{"metadata": {"resourceVersion": "1"}, "items": []}"# };
                http::Response::builder().body(Body::from(body.as_bytes().to_vec()))
            }
        });
        let client = ApiClient::new(move || Ok(Client::new(api_server.clone(), ""))).unwrap();
        let options = WatchOptions { kind: "Namespace", name: None, relist: Duration::from_secs(100) };
        let watch = watch_objects(&client, options, async |client| Ok(Some(Api::<Namespace>::all(client))), drop);
        tokio::time::timeout(Duration::from_secs(250), watch).await.unwrap_err();
        times.lock()[..3].to_vec()
    }

    #[tokio::test(start_paused = true)]
    async fn it_lists_again_from_time_to_time_and_after_a_lost_or_silent_call() {
        assert_eq!(list_times(0, 20).await, [0, 100, 200]);
        assert_eq!(list_times(0, 3).await, [0, 3, 6]);
        assert_eq!(list_times(0, 9999).await, [0, 25, 50]);
        assert_eq!(list_times(9999, 20).await, [0, 20, 40]);
    }
}
