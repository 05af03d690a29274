//! A cache that follows one kind of object.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::{RwLock, RwLockReadGuard};
use serde::de::DeserializeOwned;
use tracing::info;

use super::metrics::{CacheMetrics, ClusterMetrics};
use crate::api_server::{WatchFailed, watch_objects};

/// The most objects in a page. They are trimmed on arrival, so one page is what a list costs in memory.
const PAGE_SIZE: u32 = 100;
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

/// What is kept of one kind of object, and whether its first list has arrived.
pub struct KindCache<K: Watched> {
    store: Arc<RwLock<K::Store>>,
    is_synced: AtomicBool,
    metrics: CacheMetrics,
}

impl<K: Watched> KindCache<K> {
    /// Creates a cache over a store. Two caches may share one store, as nodes and their ResourceSlices do.
    pub fn new(store: Arc<RwLock<K::Store>>, metrics: &ClusterMetrics) -> Self {
        Self { store, is_synced: AtomicBool::new(false), metrics: metrics.of_cache(K::KIND) }
    }

    /// Locks the store for reading.
    pub fn read(&self) -> RwLockReadGuard<'_, K::Store> {
        self.store.read()
    }

    /// The name of the kind, while its first list has not arrived.
    pub fn unsynced(&self) -> Option<&'static str> {
        (!self.is_synced.load(Ordering::Acquire)).then_some(K::KIND)
    }

    /// Watches the kind for ever, and calls `on_change` when the store changes.
    pub async fn follow(&self, client: &Client, on_change: impl Fn()) {
        // A new list is merged into the old one, which serves meanwhile and is never held twice.
        let mut unlisted = HashSet::new();
        let apply = |event: Result<Event<K>, WatchFailed>| match event {
            Ok(Event::Init) => unlisted = K::names(&self.read()).map(str::to_owned).collect(),
            Ok(Event::InitApply(object)) => {
                unlisted.remove(&object.name_any());
                self.change(|store| object.put(store));
            }
            Ok(Event::InitDone) => {
                self.change(|store| std::mem::take(&mut unlisted).iter().for_each(|name| K::delete(store, name)));
                info!(kind = K::KIND, objects = K::names(&self.read()).len(), "cache synced");
                self.is_synced.store(true, Ordering::Release);
                self.metrics.synced.set(1);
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
            Err(WatchFailed) => _ = self.metrics.errors.inc(),
        };
        watch_objects(K::KIND, || K::api(client), Config::default().page_size(PAGE_SIZE), apply).await;
    }

    fn change(&self, edit: impl FnOnce(&mut K::Store)) {
        let mut store = self.store.write();
        edit(&mut store);
        self.metrics.objects.set(K::names(&store).len() as i64);
    }
}
