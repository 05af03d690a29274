//! The server's copy of the cluster.

use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::Client;
use kube::core::PartialObjectMeta;
use parking_lot::{Mutex, RwLock};
use prometheus_client::registry::Registry;
use serde_json::Value;
use std::sync::Arc;
use time::OffsetDateTime;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::kind_cache::KindCache;
use super::metrics::ClusterMetrics;
use super::secret_probe::SecretProbes;
use super::status;
use super::status::keep_statuses;
use super::stores::{DeviceClass, Policies, ResourceSlice};
use crate::gpu::{Answers, Facts};
use crate::policy::{GpuPolicy, Mode, Policy};

/// The watched nodes, RuntimeClasses, namespaces and policies, with a client for look-ups.
pub struct ClusterCache {
    pub(super) client: Client,
    /// The mode of a namespace without the mode label.
    pub(super) default_mode: Mode,
    pub(super) policies: KindCache<GpuPolicy>,
    pub(super) namespaces: KindCache<PartialObjectMeta<Namespace>>,
    runtime_classes: KindCache<RuntimeClass>,
    nodes: KindCache<Node>,
    resource_slices: KindCache<ResourceSlice>,
    device_classes: KindCache<DeviceClass>,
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
            default_mode,
            policies: KindCache::new(Arc::new(RwLock::new(Policies::new(fallback))), &metrics),
            namespaces: KindCache::new(Arc::default(), &metrics),
            runtime_classes: KindCache::new(Arc::default(), &metrics),
            nodes: KindCache::new(Arc::clone(&nodes), &metrics),
            resource_slices: KindCache::new(Arc::clone(&nodes), &metrics),
            device_classes: KindCache::new(nodes, &metrics),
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
            self.device_classes.follow(&self.client, || {}),
            keep_statuses(&self.client, &self.status_is_due, || self.untrue_statuses()),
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
            self.device_classes.unsynced(),
        ]
        .into_iter()
        .flatten()
    }

    fn untrue_statuses(&self) -> Vec<(String, Value)> {
        if self.unsynced().next().is_some() {
            return Vec::new();
        }
        self.with_facts(Facts::NONE.answers, |facts| status::untrue_statuses(&self.policies.read(), facts))
    }

    /// Calls a function with the cached facts and these answers. The caches are locked meanwhile.
    pub fn with_facts<T>(&self, answers: &Answers, read: impl FnOnce(Facts) -> T) -> T {
        let (nodes, runtime_classes) = (self.nodes.read(), self.runtime_classes.read());
        read(Facts { nodes: &nodes, runtime_classes: Some(&runtime_classes), answers, now: OffsetDateTime::now_utc() })
    }
}
