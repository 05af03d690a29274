//! The server's copy of the cluster.

use std::sync::Arc;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::core::PartialObjectMeta;
use parking_lot::{Mutex, RwLock};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use serde_json::Value;
use time::OffsetDateTime;
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;

use super::kind_cache::{KindCache, SharedStore};
use super::live_reader::LiveReader;
use super::metrics::ClusterMetrics;
use super::registration::{Configurations, allow_one_call};
use super::secret_probe::SecretProbes;
use super::shared_reads::SharedReads;
use super::status;
use super::status::keep_statuses;
use super::stores::{DeviceClass, Policies, ResourceSlice};
use crate::api_server::ApiClient;
use crate::gpu::{Answer, Answers, Facts, Lookup, NodeIndex, RuntimeClasses};
use crate::policy::{DecodedPolicy, GpuPolicy, Mode, NamespaceAssignment, Policy, REGISTRATION};
use crate::webhook::progress::Effort;
use crate::webhook::scrape::Sampled;

/// The most reviews that wait for reads. Each keeps a connection, so this leaves some for the pods that need no read.
const MOST_WAITING_REVIEWS: usize = 640;

/// The watched nodes, RuntimeClasses, namespaces and policies, with a reader for look-ups.
pub struct ClusterCache {
    client: ApiClient,
    /// The policy that serves while none is called `default`.
    pub(super) fallback: Arc<Policy>,
    /// The mode of a namespace without the mode label.
    pub(super) default_mode: Mode,
    pub(super) policies: KindCache<GpuPolicy>,
    pub(super) namespaces: KindCache<PartialObjectMeta<Namespace>>,
    runtime_classes: KindCache<RuntimeClass>,
    nodes: KindCache<Node>,
    resource_slices: KindCache<ResourceSlice>,
    device_classes: KindCache<DeviceClass>,
    mutating_webhooks: KindCache<MutatingWebhookConfiguration>,
    validating_webhooks: KindCache<ValidatingWebhookConfiguration>,
    pub(super) waiting_reviews: Semaphore,
    pub(super) reader: Arc<LiveReader>,
    /// The reads of the objects that pods refer to, by the pod's namespace.
    pub(super) object_reads: SharedReads<(String, Lookup), Answer>,
    pub(super) namespace_reads: SharedReads<String, NamespaceAssignment>,
    pub(super) policy_reads: SharedReads<String, DecodedPolicy>,
    pub(super) secret_probes: SecretProbes,
    /// This is notified when some policy's status may have become untrue.
    status_is_due: Notify,
    /// When the API server last said that it has DRA.
    pub(super) dra_confirmed: Mutex<Option<Instant>>,
    pub(super) metrics: ClusterMetrics,
}

impl ClusterCache {
    /// Creates the caches. They stay empty until `follow` runs.
    pub fn new(
        client: ApiClient,
        fallback: Arc<Policy>,
        default_mode: Mode,
        registry: &mut Registry,
    ) -> kube::Result<Self> {
        let metrics = ClusterMetrics::register(registry);
        let nodes = Arc::default();
        let reader = Arc::new(LiveReader::new(client.with_own_pool()?));
        let webhooks: [SharedStore<Configurations>; 2] = Default::default();
        let [mutating, validating] = webhooks.clone();
        let has_ours = |store: &SharedStore<Configurations>| store.read().contains_key(REGISTRATION);
        let registered = Sampled(move || ConstGauge::new(i64::from(webhooks.iter().all(has_ours))));
        registry.register("registered", "Whether both webhook configurations exist", registered);
        Ok(Self {
            mutating_webhooks: KindCache::new(mutating, &metrics),
            validating_webhooks: KindCache::new(validating, &metrics),
            client,
            default_mode,
            policies: KindCache::new(Arc::new(RwLock::new(Policies::new(Arc::clone(&fallback)).into())), &metrics),
            fallback,
            namespaces: KindCache::new(Arc::default(), &metrics),
            runtime_classes: KindCache::new(Arc::default(), &metrics),
            nodes: KindCache::new(Arc::clone(&nodes), &metrics),
            resource_slices: KindCache::new(Arc::clone(&nodes), &metrics),
            device_classes: KindCache::new(nodes, &metrics),
            waiting_reviews: Semaphore::new(MOST_WAITING_REVIEWS),
            secret_probes: SecretProbes::new(Arc::clone(&reader)),
            reader,
            object_reads: SharedReads::default(),
            namespace_reads: SharedReads::default(),
            policy_reads: SharedReads::default(),
            status_is_due: Notify::new(),
            dra_confirmed: Mutex::default(),
            metrics,
        })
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
            self.mutating_webhooks.follow(&self.client, || {}),
            self.validating_webhooks.follow(&self.client, || {}),
            keep_statuses(&self.client, &self.status_is_due, || self.untrue_statuses()),
        );
    }

    /// Whether it is known that no webhook changes a new pod after ours, and that the label skips `/validate`.
    pub fn allows_one_call(&self) -> bool {
        self.mutating_webhooks.is_following()
            && allow_one_call(&self.mutating_webhooks.read())
            && allow_one_call(&self.validating_webhooks.read())
    }

    /// The kinds that reviews need, and whose first list has not arrived. Once it has, a cache serves through any outage.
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
        let policies = self.policies.snapshot();
        self.with_facts(Facts::NONE.answers, Effort::Long, |facts| status::untrue_statuses(&policies, facts))
    }

    /// Calls a function with the cached facts and these answers. Only a brief one keeps the caches locked.
    pub fn with_facts<T>(&self, answers: &Answers, effort: Effort, read: impl FnOnce(Facts) -> T) -> T {
        let read = |nodes: &NodeIndex, classes: &RuntimeClasses| {
            read(Facts { nodes, runtime_classes: Some(classes), answers, now: OffsetDateTime::now_utc() })
        };
        match effort {
            Effort::Brief => read(&self.nodes.read(), &self.runtime_classes.read()),
            Effort::Long => read(&self.nodes.snapshot(), &self.runtime_classes.snapshot()),
        }
    }
}
