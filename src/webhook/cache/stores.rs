//! What is kept of each watched kind.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::object::NotUsed;
use kube::core::{ApiResource, GroupVersionKind, Object, PartialObjectMeta};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;

use super::kind_cache::Watched;
use super::recent_edits::RecentEdits;
use crate::api_server::DRA_VERSIONS;
use crate::gpu::{DRA_GROUP, NodeIndex, RuntimeClasses};
use crate::k8s::{DeviceClassSpec, ResourceSliceSpec};
use crate::policy;
use crate::policy::{DeclaredPolicy, GpuPolicy, NamespaceAssignment, Policy, PolicySet};
use crate::rules::CHECK_IDS;

/// The type of the one condition in a policy's status.
pub const READY: &str = "Ready";

/// How often the kinds with an object for each node are listed again. Such a list can be 100 MB.
const LARGE_RELIST: Duration = Duration::from_secs(30 * 60);

/// The mode and the policy name of each namespace.
#[derive(Clone, Default)]
pub struct Namespaces {
    pub by_name: HashMap<String, NamespaceAssignment>,
    pub edits: RecentEdits<NamespaceAssignment>,
}

/// The stored policies, with what is needed to write their statuses.
#[derive(Clone)]
pub struct Policies {
    pub set: PolicySet,
    pub statuses: HashMap<String, ObservedStatus>,
    pub edits: RecentEdits<Arc<Policy>>,
}

/// A policy's status as it is stored, and the generation that it should describe.
#[derive(Clone)]
pub struct ObservedStatus {
    pub generation: Option<i64>,
    pub ready: Option<Condition>,
    pub expiry: Option<String>,
}

impl Policies {
    /// Creates a store without policies. `fallback` serves while none is called `default`.
    pub fn new(fallback: Arc<Policy>) -> Self {
        Self { set: PolicySet::new(fallback), statuses: HashMap::new(), edits: RecentEdits::default() }
    }

    /// Changes the policy of this name, and remembers what that replaces.
    fn edit(&mut self, name: &str, change: impl FnOnce(&mut PolicySet)) {
        let before = self.set.affected_by(name);
        change(&mut self.set);
        for (name, policy) in before {
            if self.set.get(&name).as_ref() != Ok(&policy) {
                self.edits.record(name, policy);
            }
        }
    }
}

impl Watched for GpuPolicy {
    type Store = Policies;
    const KIND: &'static str = policy::KIND;

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        Ok(Some(Api::all(client)))
    }

    fn put(self, policies: &mut Policies) {
        let name = self.name_any();
        let conditions = Vec::<Condition>::deserialize(&self.status["conditions"]).unwrap_or_default();
        let status = ObservedStatus {
            generation: self.metadata.generation,
            ready: conditions.into_iter().find(|condition| condition.type_ == READY),
            expiry: self.status["expiry"].as_str().map(str::to_owned),
        };
        policies.edit(&name, |set| set.insert(&name, DeclaredPolicy::from_stored(&name, self.spec, &CHECK_IDS)));
        policies.statuses.insert(name, status);
    }

    fn delete(policies: &mut Policies, name: &str) {
        policies.edit(name, |set| set.remove(name));
        policies.statuses.remove(name);
    }

    fn names(policies: &Policies) -> impl ExactSizeIterator<Item = &str> {
        policies.statuses.keys().map(String::as_str)
    }
}

/// A DeviceClass of any API version, trimmed on arrival.
pub type DeviceClass = Object<DeviceClassSpec, NotUsed>;

/// A ResourceSlice of any API version, trimmed on arrival.
pub type ResourceSlice = Object<ResourceSliceSpec, NotUsed>;

impl Watched for RuntimeClass {
    type Store = RuntimeClasses;
    const KIND: &'static str = "RuntimeClass";

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        Ok(Some(Api::all(client)))
    }

    fn put(self, classes: &mut RuntimeClasses) {
        classes.insert(self.name_any(), self.into());
    }

    fn delete(classes: &mut RuntimeClasses, name: &str) {
        classes.remove(name);
    }

    fn names(classes: &RuntimeClasses) -> impl ExactSizeIterator<Item = &str> {
        classes.keys().map(String::as_str)
    }
}

impl Watched for PartialObjectMeta<Namespace> {
    type Store = Namespaces;
    const KIND: &'static str = "Namespace";

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        Ok(Some(Api::all(client)))
    }

    fn put(self, namespaces: &mut Namespaces) {
        let (name, new) = (self.name_any(), assignment(self));
        if let Some(old) = namespaces.by_name.insert(name.clone(), new.clone()).filter(|old| *old != new) {
            namespaces.edits.record(name, old);
        }
    }

    fn delete(namespaces: &mut Namespaces, name: &str) {
        namespaces.by_name.remove(name);
    }

    fn names(namespaces: &Namespaces) -> impl ExactSizeIterator<Item = &str> {
        namespaces.by_name.keys().map(String::as_str)
    }
}

/// Reads the labels of a namespace.
pub fn assignment(namespace: PartialObjectMeta<Namespace>) -> NamespaceAssignment {
    NamespaceAssignment::from_labels(namespace.labels())
}

impl Watched for Node {
    type Store = NodeIndex;
    const KIND: &'static str = "Node";
    const RELIST: Duration = LARGE_RELIST;

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        Ok(Some(Api::all(client)))
    }

    fn put(self, nodes: &mut NodeIndex) {
        nodes.insert(self.into());
    }

    fn delete(nodes: &mut NodeIndex, name: &str) {
        nodes.remove(name);
    }

    fn names(nodes: &NodeIndex) -> impl ExactSizeIterator<Item = &str> {
        nodes.names()
    }
}

impl Watched for ResourceSlice {
    type Store = NodeIndex;
    const KIND: &'static str = "ResourceSlice";
    const RELIST: Duration = LARGE_RELIST;

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        dra_api(client).await
    }

    fn put(self, nodes: &mut NodeIndex) {
        nodes.insert_slice(&self.name_any(), &self.spec);
    }

    fn delete(nodes: &mut NodeIndex, name: &str) {
        nodes.remove_slice(name);
    }

    fn names(nodes: &NodeIndex) -> impl ExactSizeIterator<Item = &str> {
        nodes.slice_names()
    }
}

impl Watched for DeviceClass {
    type Store = NodeIndex;
    const KIND: &'static str = "DeviceClass";

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        dra_api(client).await
    }

    fn put(self, nodes: &mut NodeIndex) {
        nodes.set_device_class(&self.name_any(), self.spec.extended_resource_name.as_deref());
    }

    fn delete(nodes: &mut NodeIndex, name: &str) {
        nodes.set_device_class(name, None);
    }

    fn names(nodes: &NodeIndex) -> impl ExactSizeIterator<Item = &str> {
        nodes.device_class_names()
    }
}

/// The newest version of the DRA API that the cluster serves, if it serves any.
async fn dra_api<K: Watched<DynamicType = ApiResource>>(client: Client) -> kube::Result<Option<Api<K>>> {
    let groups = client.list_api_groups().await?.groups;
    let served = groups.iter().filter(|group| group.name == DRA_GROUP).flat_map(|group| &group.versions);
    let version = DRA_VERSIONS.into_iter().find(|version| served.clone().any(|one| one.version == *version));
    Ok(version.map(|version| {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(DRA_GROUP, version, K::KIND));
        Api::all_with(client, &resource)
    }))
}
