//! Counts denials by namespace, so that on-call can tell whom to call. The number of series is bounded.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::scrape::Sampled;
use crate::k8s::names;

const MOST_NAMESPACES: usize = 200;
/// The series of all further namespaces. No namespace can have this name.
const OTHER: &str = "(other)";
/// A namespace without a denial for this long gives its series to another.
const NAMESPACE_MEMORY: Duration = Duration::from_secs(60 * 60);
const MOST_WORKLOADS: usize = 256;
const WORKLOAD_MEMORY: Duration = Duration::from_secs(10 * 60);

type ByNamespace<Metric> = Family<[(&'static str, String); 1], Metric>;

/// The denials of each namespace.
#[derive(Clone, Default)]
pub struct Denials {
    namespaces: Arc<Mutex<HashMap<String, NamespaceDenials>>>,
    hasher: RandomState,
}

struct NamespaceDenials {
    count: u64,
    last: Instant,
    /// When each workload was last denied, by the hash of its name.
    workloads: HashMap<u64, Instant>,
}

impl Denials {
    /// Registers the metrics.
    pub fn register(registry: &mut Registry) -> Self {
        let denials = Self::default();
        let (all, recent) = (denials.clone(), denials.clone());
        let counts = Sampled(move || all.sample(|counter: &Counter, known| _ = counter.inc_by(known.count)));
        registry.register("denials", "Denied reviews, by namespace", counts);
        let workloads = Sampled(move || {
            recent.sample(|gauge: &Gauge, known| {
                gauge.set(known.workloads.values().filter(|time| time.elapsed() < WORKLOAD_MEMORY).count() as i64);
            })
        });
        registry.register("denied_workloads", "Workloads that were denied a pod in the last 10 minutes", workloads);
        denials
    }

    /// Counts one denial.
    pub fn count(&self, namespace: &str, workload: &str) {
        let (mut all, now) = (self.namespaces.lock(), Instant::now());
        let mut has_series = all.contains_key(namespace);
        if !has_series && names::is_object_name(namespace) {
            all.retain(|_, known| now - known.last < NAMESPACE_MEMORY);
            has_series = all.len() < MOST_NAMESPACES;
        }
        let new = || NamespaceDenials { count: 0, last: now, workloads: HashMap::new() };
        let known = all.entry(if has_series { namespace } else { OTHER }.to_owned()).or_insert_with(new);
        (known.count, known.last) = (known.count + 1, now);
        let workload = self.hasher.hash_one((namespace, workload));
        if known.workloads.len() == MOST_WORKLOADS {
            known.workloads.retain(|_, time| now - *time < WORKLOAD_MEMORY);
        }
        if known.workloads.len() < MOST_WORKLOADS || known.workloads.contains_key(&workload) {
            known.workloads.insert(workload, now);
        }
    }

    fn sample<Metric: Default>(&self, set: impl Fn(&Metric, &NamespaceDenials)) -> ByNamespace<Metric> {
        let family = ByNamespace::default();
        for (namespace, known) in self.namespaces.lock().iter() {
            set(&family.get_or_create(&[("namespace", namespace.clone())]), known);
        }
        family
    }
}
