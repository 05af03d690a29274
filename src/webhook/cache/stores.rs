//! What is kept of each watched kind.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::object::NotUsed;
use kube::core::{ApiResource, GroupVersionKind, Object, PartialObjectMeta};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;

use super::kind_cache::Watched;
use crate::api_server::DRA_VERSIONS;
use crate::gpu::{DRA_GROUP, NodeIndex, RuntimeClasses};
use crate::k8s::ResourceSliceSpec;
use crate::policy;
use crate::policy::{DecodedPolicy, GpuPolicy, NamespaceAssignment, Policy};
use crate::rules::CHECK_IDS;

/// The type of the one condition in a policy's status.
pub const READY: &str = "Ready";

/// The stored policies, by name.
pub type Policies = HashMap<String, StoredPolicy>;
/// The mode and the policy name of each namespace, by name.
pub type Namespaces = HashMap<String, NamespaceAssignment>;

/// A stored policy, decoded, with what is needed to write its status.
pub struct StoredPolicy {
    pub decoded: DecodedPolicy,
    pub generation: Option<i64>,
    pub ready: Option<Condition>,
}

impl From<GpuPolicy> for StoredPolicy {
    fn from(object: GpuPolicy) -> Self {
        let conditions = Vec::<Condition>::deserialize(&object.status["conditions"]).unwrap_or_default();
        Self {
            decoded: Policy::from_stored(object.spec, &CHECK_IDS).map(Arc::new),
            generation: object.metadata.generation,
            ready: conditions.into_iter().find(|condition| condition.type_ == READY),
        }
    }
}

/// A ResourceSlice of any API version, trimmed on arrival.
pub type ResourceSlice = Object<ResourceSliceSpec, NotUsed>;

/// Keeps a map from the name of an object to what `$trim` keeps of it.
macro_rules! store_by_name {
    ($store:ty, $object:ty, $kind:expr, $trim:expr) => {
        impl Watched for $object {
            type Store = $store;
            const KIND: &'static str = $kind;

            async fn api(client: &Client) -> kube::Result<Option<Api<Self>>> {
                Ok(Some(Api::all(client.clone())))
            }

            fn put(self, store: &mut $store) {
                store.insert(self.name_any(), $trim(self));
            }

            fn delete(store: &mut $store, name: &str) {
                store.remove(name);
            }

            fn names(store: &$store) -> impl ExactSizeIterator<Item = &str> {
                store.keys().map(String::as_str)
            }
        }
    };
}

store_by_name!(Policies, GpuPolicy, policy::KIND, StoredPolicy::from);
store_by_name!(RuntimeClasses, RuntimeClass, "RuntimeClass", Into::into);
store_by_name!(Namespaces, PartialObjectMeta<Namespace>, "Namespace", assignment);

/// Reads the labels of a namespace.
pub fn assignment(namespace: PartialObjectMeta<Namespace>) -> NamespaceAssignment {
    NamespaceAssignment::from_labels(namespace.labels())
}

impl Watched for Node {
    type Store = NodeIndex;
    const KIND: &'static str = "Node";

    async fn api(client: &Client) -> kube::Result<Option<Api<Self>>> {
        Ok(Some(Api::all(client.clone())))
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

    async fn api(client: &Client) -> kube::Result<Option<Api<Self>>> {
        let groups = client.list_api_groups().await?.groups;
        let served = groups.iter().filter(|group| group.name == DRA_GROUP).flat_map(|group| &group.versions);
        let version = DRA_VERSIONS.into_iter().find(|version| served.clone().any(|one| one.version == *version));
        Ok(version.map(|version| {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(DRA_GROUP, version, Self::KIND));
            Api::all_with(client.clone(), &resource)
        }))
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
