//! A cache that follows one kind of object.

use std::collections::HashSet;
use std::fmt::Debug;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::{RwLock, RwLockReadGuard};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::metrics::{CacheMetrics, Metrics};

/// Objects are trimmed on arrival, so the size of a page is what a list costs in memory.
const PAGE_SIZE: u32 = 100;
/// Also how long a dead connection can go unnoticed.
const WATCH_SECONDS: u32 = 30;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The part of each object that rules read.
pub trait Store: Default {
    type Object: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static;
    const KIND: &'static str;

    fn put(&mut self, object: Self::Object);
    fn delete(&mut self, name: &str);
    fn names(&self) -> impl ExactSizeIterator<Item = &String>;
}

pub struct Cache<S> {
    store: RwLock<S>,
    is_synced: AtomicBool,
    metrics: CacheMetrics,
}

impl<S: Store> Cache<S> {
    pub fn new(metrics: &Metrics) -> Self {
        Self { store: RwLock::default(), is_synced: AtomicBool::new(false), metrics: metrics.of_cache(S::KIND) }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, S> {
        self.store.read()
    }

    pub fn unsynced(&self) -> Option<&'static str> {
        (!self.is_synced.load(Ordering::Acquire)).then_some(S::KIND)
    }

    /// Runs for ever.
    pub async fn follow(&self, client: &Client, on_change: impl Fn()) {
        let config = watcher::Config::default().page_size(PAGE_SIZE).timeout(WATCH_SECONDS);
        let mut backoff = Backoff { pause: FIRST_PAUSE, last_failure: Instant::now() };
        loop {
            let mut events = pin!(watcher(Api::<S::Object>::all(client.clone()), config.clone()));
            // A new list is merged into the old, which serves meanwhile and is never held twice.
            let mut unlisted = HashSet::new();
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => unlisted = self.read().names().cloned().collect(),
                    Ok(Event::InitApply(object)) => {
                        unlisted.remove(&object.name_any());
                        self.change(|store| store.put(object));
                    }
                    Ok(Event::InitDone) => {
                        self.change(|store| std::mem::take(&mut unlisted).iter().for_each(|name| store.delete(name)));
                        info!(kind = S::KIND, objects = self.read().names().len(), "cache synced");
                        self.is_synced.store(true, Ordering::Release);
                        self.metrics.synced.set(1);
                        on_change();
                    }
                    Ok(Event::Apply(object)) => {
                        self.change(|store| store.put(object));
                        on_change();
                    }
                    Ok(Event::Delete(object)) => {
                        self.change(|store| store.delete(&object.name_any()));
                        on_change();
                    }
                    Err(error) => {
                        self.metrics.errors.inc();
                        let pause = backoff.after_failure();
                        warn!(kind = S::KIND, %error, retry_ms = pause.as_millis() as u64, "watch failed");
                        sleep(pause).await;
                        // kube would ask for the same revision for ever, as after a restore of etcd.
                        if matches!(error, watcher::Error::WatchError(_)) {
                            break;
                        }
                    }
                }
            }
        }
    }

    fn change(&self, edit: impl FnOnce(&mut S)) {
        let mut store = self.store.write();
        edit(&mut store);
        self.metrics.objects.set(store.names().len() as i64);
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
