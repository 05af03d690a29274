//! The metrics of look-ups and caches. Every label value is a constant of ours.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Registry, Unit};

use crate::webhook::scrape::Sampled;

type CacheLabels<const N: usize> = [(&'static str, &'static str); N];

/// When each cache was last known to be right. For one that never was, it is the server's start.
type ConfirmationTimes = Arc<Mutex<BTreeMap<&'static str, Instant>>>;

/// How a live read ended.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum LookupOutcome {
    Found,
    Missing,
    Failed,
    Timeout,
    /// The review had no time left, or too many reviews were waiting.
    Skipped,
}

/// The metrics of all caches and look-ups.
#[derive(Default)]
pub struct ClusterMetrics {
    lookups: Family<CacheLabels<2>, Counter>,
    objects: Family<CacheLabels<1>, Gauge>,
    synced: Family<CacheLabels<1>, Gauge>,
    errors: Family<CacheLabels<1>, Counter>,
    confirmed: ConfirmationTimes,
}

/// The metrics of one cache.
pub struct CacheMetrics {
    pub objects: Gauge,
    pub synced: Gauge,
    pub errors: Counter,
    kind: &'static str,
    confirmed: ConfirmationTimes,
}

impl CacheMetrics {
    /// Notes that the cache is right at this moment.
    pub fn confirm(&self) {
        self.confirmed.lock().insert(self.kind, Instant::now());
    }
}

impl ClusterMetrics {
    /// Registers the metrics.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register("lookups", "Live reads from the API server in the path of a review", metrics.lookups.clone());
        registry.register("cache_objects", "Objects in each cache", metrics.objects.clone());
        registry.register("cache_synced", "Whether each cache has had its first list", metrics.synced.clone());
        registry.register(
            "cache_watch_errors",
            "Failed lists and watches; while it rises, the cache may be stale",
            metrics.errors.clone(),
        );
        let confirmed = Arc::clone(&metrics.confirmed);
        let ages = Sampled(move || {
            let ages = Family::<CacheLabels<1>, Gauge>::default();
            for (kind, time) in confirmed.lock().iter() {
                ages.get_or_create(&[("kind", kind)]).set(time.elapsed().as_secs() as i64);
            }
            ages
        });
        registry.register_with_unit("cache_age", "Time since each cache was known to be right", Unit::Seconds, ages);
        metrics
    }

    /// The metrics of the cache of one kind.
    pub fn of_cache(&self, kind: &'static str) -> CacheMetrics {
        let labels = [("kind", kind)];
        self.confirmed.lock().insert(kind, Instant::now());
        CacheMetrics {
            kind,
            confirmed: Arc::clone(&self.confirmed),
            objects: self.objects.get_or_create_owned(&labels),
            synced: self.synced.get_or_create_owned(&labels),
            errors: self.errors.get_or_create_owned(&labels),
        }
    }

    /// Counts one look-up.
    pub fn count_lookup(&self, kind: &'static str, outcome: LookupOutcome) {
        self.lookups.get_or_create(&[("kind", kind), ("outcome", outcome.into())]).inc();
    }
}
