//! What is kept of each watched kind.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use serde::Deserialize;

use super::status::READY;
use super::watch::Store;
use crate::engine::{Nodes, RuntimeClasses};
use crate::fault::Fault;
use crate::policy::{self, Assignment, GpuPolicy, Policy};

pub type Policies = HashMap<String, StoredPolicy>;
pub type Namespaces = HashMap<String, Assignment>;

pub struct StoredPolicy {
    pub decoded: Result<Arc<Policy>, Fault>,
    pub generation: Option<i64>,
    pub ready: Option<Condition>,
}

impl From<GpuPolicy> for StoredPolicy {
    fn from(object: GpuPolicy) -> Self {
        let conditions = Vec::<Condition>::deserialize(&object.status["conditions"]).unwrap_or_default();
        Self {
            decoded: Policy::from_stored(object.spec).map(Arc::new),
            generation: object.metadata.generation,
            ready: conditions.into_iter().find(|condition| condition.type_ == READY),
        }
    }
}

/// A map from the name of an object to what `$trim` keeps of it.
macro_rules! store_by_name {
    ($store:ty, $object:ty, $kind:expr, $trim:expr) => {
        impl Store for $store {
            type Object = $object;
            const KIND: &'static str = $kind;

            fn put(&mut self, object: $object) {
                self.insert(object.name_any(), $trim(object));
            }

            fn delete(&mut self, name: &str) {
                self.remove(name);
            }

            fn names(&self) -> impl ExactSizeIterator<Item = &String> {
                self.keys()
            }
        }
    };
}

store_by_name!(Policies, GpuPolicy, policy::KIND, StoredPolicy::from);
store_by_name!(RuntimeClasses, RuntimeClass, "RuntimeClass", Into::into);
store_by_name!(Namespaces, PartialObjectMeta<Namespace>, "Namespace", assignment);

pub fn assignment(namespace: PartialObjectMeta<Namespace>) -> Assignment {
    Assignment::from_labels(namespace.labels())
}

impl Store for Nodes {
    type Object = Node;
    const KIND: &'static str = "Node";

    fn put(&mut self, node: Node) {
        self.insert(node.into());
    }

    fn delete(&mut self, name: &str) {
        self.remove(name);
    }

    fn names(&self) -> impl ExactSizeIterator<Item = &String> {
        Nodes::names(self)
    }
}
