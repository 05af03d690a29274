//! A cache that follows one kind of object.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::{RwLock, RwLockReadGuard};
use serde::de::DeserializeOwned;
use tracing::{debug, info};

use super::metrics::{CacheMetrics, ClusterMetrics};
use crate::api_server::{ApiClient, WatchOptions, WatchUpdate, watch_objects};

/// A kind of object that the server watches, and the part of it that is kept.
pub trait Watched: Resource + Clone + DeserializeOwned + Debug + Send + 'static {
    type Store: Clone;
    const KIND: &'static str;
    /// The name of the one object that is watched. `None` is all objects.
    const ONLY_NAME: Option<&'static str> = None;
    /// How often the kind is listed again while nothing fails.
    const RELIST: Duration = Duration::from_secs(5 * 60);

    /// Where the kind is served. `None` is an optional API that this cluster lacks.
    async fn api(client: Client) -> kube::Result<Option<Api<Self>>>;
    fn put(self, store: &mut Self::Store);
    fn delete(store: &mut Self::Store, name: &str);
    fn names(store: &Self::Store) -> impl ExactSizeIterator<Item = &str>;
}

/// A store behind its lock. A slow reader takes the inner `Arc` and unlocks. A watch then changes a copy, and never waits.
pub type SharedStore<S> = Arc<RwLock<Arc<S>>>;

/// What is kept of one kind of object, and whether its first list has arrived.
pub struct KindCache<K: Watched> {
    store: SharedStore<K::Store>,
    is_synced: AtomicBool,
    is_following: AtomicBool,
    metrics: CacheMetrics,
}

impl<K: Watched> KindCache<K> {
    /// Creates a cache over a store. Two caches may share one store, as nodes and their ResourceSlices do.
    pub fn new(store: SharedStore<K::Store>, metrics: &ClusterMetrics) -> Self {
        Self { store, is_synced: false.into(), is_following: false.into(), metrics: metrics.of_cache(K::KIND) }
    }

    /// Locks the store for a brief read.
    pub fn read(&self) -> RwLockReadGuard<'_, Arc<K::Store>> {
        self.store.read()
    }

    /// The store as it is now, for a read that may take long.
    pub fn snapshot(&self) -> Arc<K::Store> {
        Arc::clone(&self.read())
    }

    /// The name of the kind, while its first list has not arrived.
    pub fn unsynced(&self) -> Option<&'static str> {
        (!self.is_synced.load(Ordering::Acquire)).then_some(K::KIND)
    }

    /// Whether the cache has had a list, and its watch has not failed since.
    pub fn is_following(&self) -> bool {
        self.is_following.load(Ordering::Acquire)
    }

    /// Watches the kind for ever, and calls `on_change` when the store changes.
    pub async fn follow(&self, client: &ApiClient, on_change: impl Fn()) {
        // A new list is merged into the old one, which serves meanwhile and is never held twice.
        let mut unlisted = HashSet::new();
        let apply = |update: WatchUpdate<K>| {
            match update {
                WatchUpdate::ListStarted => {
                    unlisted = K::names(&self.read()).map(str::to_owned).collect();
                    return;
                }
                WatchUpdate::Listed(object) => {
                    unlisted.remove(&object.name_any());
                    return self.change(|store| object.put(store));
                }
                WatchUpdate::Failed => {
                    self.is_following.store(false, Ordering::Release);
                    self.metrics.errors.inc();
                    return;
                }
                WatchUpdate::ListEnded => {
                    self.change(|store| std::mem::take(&mut unlisted).iter().for_each(|name| K::delete(store, name)));
                    let objects = K::names(&self.read()).len();
                    if !self.is_following.swap(true, Ordering::AcqRel) {
                        info!(kind = K::KIND, objects, "cache synced");
                    } else {
                        debug!(kind = K::KIND, objects, "cache synced");
                    }
                    self.is_synced.store(true, Ordering::Release);
                    self.metrics.synced.set(1);
                }
                WatchUpdate::Changed(object) => self.change(|store| object.put(store)),
                WatchUpdate::Deleted(object) => self.change(|store| K::delete(store, &object.name_any())),
                WatchUpdate::Confirmed => return self.metrics.confirm(),
            }
            self.metrics.confirm();
            on_change();
        };
        watch_objects(client, WatchOptions { kind: K::KIND, name: K::ONLY_NAME, relist: K::RELIST }, K::api, apply)
            .await;
    }

    fn change(&self, edit: impl FnOnce(&mut K::Store)) {
        let mut store = self.store.write();
        edit(Arc::make_mut(&mut store));
        self.metrics.objects.set(K::names(&store).len() as i64);
    }
}
