//! The server's copy of the cluster.

use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::Client;
use kube::core::PartialObjectMeta;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use std::sync::Arc;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::kind_cache::KindCache;
use super::metrics::ClusterMetrics;
use super::secret_probe::SecretProbes;
use super::status::keep_statuses;
use super::stores::ResourceSlice;
use crate::gpu::{Answers, Facts};
use crate::policy::{GpuPolicy, Mode, Policy};

/// The watched nodes, RuntimeClasses, namespaces and policies, with a client for look-ups.
pub struct ClusterCache {
    pub(super) client: Client,
    /// The policy of the namespaces that name none, while no GpuPolicy is called `default`.
    pub(super) fallback: Arc<Policy>,
    /// The mode of a namespace without the mode label.
    pub(super) default_mode: Mode,
    pub(super) policies: KindCache<GpuPolicy>,
    pub(super) namespaces: KindCache<PartialObjectMeta<Namespace>>,
    runtime_classes: KindCache<RuntimeClass>,
    nodes: KindCache<Node>,
    resource_slices: KindCache<ResourceSlice>,
    pub(super) secret_probes: SecretProbes,
    /// This is notified when some policy's status may have become untrue.
    status_is_due: Notify,
    /// When the API server last said that it has DRA.
    pub(super) dra_confirmed: Mutex<Option<Instant>>,
    pub(super) metrics: ClusterMetrics,
}

impl ClusterCache {
    /// Creates the caches. They stay empty until `follow` runs.
    pub fn new(client: Client, fallback: Arc<Policy>, default_mode: Mode, registry: &mut Registry) -> Self {
        let metrics = ClusterMetrics::register(registry);
        let nodes = Arc::default();
        Self {
            secret_probes: SecretProbes::new(client.clone()),
            client,
            fallback,
            default_mode,
            policies: KindCache::new(Arc::default(), &metrics),
            namespaces: KindCache::new(Arc::default(), &metrics),
            runtime_classes: KindCache::new(Arc::default(), &metrics),
            nodes: KindCache::new(Arc::clone(&nodes), &metrics),
            resource_slices: KindCache::new(nodes, &metrics),
            status_is_due: Notify::new(),
            dra_confirmed: Mutex::default(),
            metrics,
        }
    }

    /// Runs all watches, and keeps the policies' statuses right, for ever.
    pub async fn follow(&self) {
        let refresh_statuses = || self.status_is_due.notify_one();
        tokio::join!(
            self.policies.follow(&self.client, refresh_statuses),
            self.runtime_classes.follow(&self.client, refresh_statuses),
            self.namespaces.follow(&self.client, || {}),
            self.nodes.follow(&self.client, || {}),
            self.resource_slices.follow(&self.client, || {}),
            keep_statuses(&self.client, &self.policies, &self.runtime_classes, &self.status_is_due),
        );
    }

    /// The kinds whose first list has not arrived. Once it has, a cache serves through any outage.
    pub fn unsynced(&self) -> impl Iterator<Item = &'static str> {
        [
            self.policies.unsynced(),
            self.namespaces.unsynced(),
            self.runtime_classes.unsynced(),
            self.nodes.unsynced(),
            self.resource_slices.unsynced(),
        ]
        .into_iter()
        .flatten()
    }

    /// Calls a function with the cached facts and these answers. The caches are locked meanwhile.
    pub fn with_facts<T>(&self, answers: &Answers, read: impl FnOnce(Facts) -> T) -> T {
        let (nodes, runtime_classes) = (self.nodes.read(), self.runtime_classes.read());
        read(Facts { nodes: &nodes, runtime_classes: Some(&runtime_classes), answers })
    }
}
