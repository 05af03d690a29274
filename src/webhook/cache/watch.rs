//! A cache that follows one kind of object.

use std::collections::HashSet;
use std::fmt::{Debug, Display};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::{RwLock, RwLockReadGuard};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::metrics::{CacheMetrics, ClusterMetrics};

/// Objects are trimmed on arrival, so the size of a page is what a list costs in memory.
const PAGE_SIZE: u32 = 100;
/// Also how long a dead connection can go unnoticed.
const WATCH_SECONDS: u32 = 30;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How often to ask again for an API that the cluster does not serve.
const ABSENT_API_PAUSE: Duration = Duration::from_secs(30);

/// A kind of object that the server watches, and the part of it that is kept.
pub trait Watched: Resource + Clone + DeserializeOwned + Debug + Send + 'static {
    type Store;
    const KIND: &'static str;

    /// Where the kind is served. `None` is an optional API that this cluster lacks.
    async fn api(client: &Client) -> kube::Result<Option<Api<Self>>>;
    fn put(self, store: &mut Self::Store);
    fn delete(store: &mut Self::Store, name: &str);
    fn names(store: &Self::Store) -> impl ExactSizeIterator<Item = &str>;
}

pub struct Cache<K: Watched> {
    store: Arc<RwLock<K::Store>>,
    is_synced: AtomicBool,
    metrics: CacheMetrics,
}

impl<K: Watched> Cache<K> {
    /// Two caches may share one store, as nodes and their ResourceSlices do.
    pub fn new(store: Arc<RwLock<K::Store>>, metrics: &ClusterMetrics) -> Self {
        Self { store, is_synced: AtomicBool::new(false), metrics: metrics.of_cache(K::KIND) }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, K::Store> {
        self.store.read()
    }

    pub fn unsynced(&self) -> Option<&'static str> {
        (!self.is_synced.load(Ordering::Acquire)).then_some(K::KIND)
    }

    /// Runs for ever.
    pub async fn follow(&self, client: &Client, on_change: impl Fn()) {
        let mut backoff = Backoff { pause: FIRST_PAUSE, last_failure: Instant::now() };
        loop {
            match K::api(client).await {
                Ok(Some(api)) => self.list_and_watch(api, &mut backoff, &on_change).await,
                Ok(None) => {
                    self.finish_list(self.names());
                    sleep(ABSENT_API_PAUSE).await;
                }
                Err(error) => self.pause_after(&error, &mut backoff).await,
            }
        }
    }

    /// Returns when only a new list can help.
    async fn list_and_watch(&self, api: Api<K>, backoff: &mut Backoff, on_change: &impl Fn()) {
        let mut events = pin!(watcher(api, watcher::Config::default().page_size(PAGE_SIZE).timeout(WATCH_SECONDS)));
        // A new list is merged into the old, which serves meanwhile and is never held twice.
        let mut unlisted = HashSet::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => unlisted = self.names(),
                Ok(Event::InitApply(object)) => {
                    unlisted.remove(&object.name_any());
                    self.change(|store| object.put(store));
                }
                Ok(Event::InitDone) => {
                    self.finish_list(std::mem::take(&mut unlisted));
                    info!(kind = K::KIND, objects = K::names(&self.read()).len(), "cache synced");
                    on_change();
                }
                Ok(Event::Apply(object)) => {
                    self.change(|store| object.put(store));
                    on_change();
                }
                Ok(Event::Delete(object)) => {
                    self.change(|store| K::delete(store, &object.name_any()));
                    on_change();
                }
                Err(error) => {
                    self.pause_after(&error, backoff).await;
                    match error {
                        // kube would ask for the same revision for ever, as after a restore of etcd.
                        watcher::Error::WatchError(_) => return,
                        // An upgrade of Kubernetes can take an API version away.
                        watcher::Error::InitialListFailed(kube::Error::Api(status))
                        | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                            if status.code == 404 =>
                        {
                            return;
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    fn names(&self) -> HashSet<String> {
        K::names(&self.read()).map(str::to_owned).collect()
    }

    fn finish_list(&self, unlisted: HashSet<String>) {
        self.change(|store| unlisted.iter().for_each(|name| K::delete(store, name)));
        self.is_synced.store(true, Ordering::Release);
        self.metrics.synced.set(1);
    }

    async fn pause_after(&self, error: &impl Display, backoff: &mut Backoff) {
        self.metrics.errors.inc();
        let pause = backoff.after_failure();
        warn!(kind = K::KIND, %error, retry_ms = pause.as_millis() as u64, "watch failed");
        sleep(pause).await;
    }

    fn change(&self, edit: impl FnOnce(&mut K::Store)) {
        let mut store = self.store.write();
        edit(&mut store);
        self.metrics.objects.set(K::names(&store).len() as i64);
    }
}

/// kube's own is reset by every attempt to list, so it never grows while the API server is away.
struct Backoff {
    pause: Duration,
    last_failure: Instant,
}

impl Backoff {
    fn after_failure(&mut self) -> Duration {
        let was_healthy = self.last_failure.elapsed() > LONGEST_PAUSE * 4;
        self.pause = if was_healthy { FIRST_PAUSE } else { LONGEST_PAUSE.min(self.pause * 2) };
        self.last_failure = Instant::now();
        self.pause
    }
}
