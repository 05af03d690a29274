//! What the rules know of the cluster.

use std::collections::BTreeMap;

use serde_json::Value;
use strum::IntoStaticStr;
use time::{OffsetDateTime, PrimitiveDateTime};

use super::claim::Claim;
use super::keys::{ObjectKeys, RequestedDevices};
use super::node::Node;
use super::node_index::NodeIndex;
use super::runtime_class::{RuntimeClass, RuntimeClasses};
use crate::k8s::PodResourceClaim;

/// The API group of dynamic resource allocation (DRA).
pub const DRA_GROUP: &str = "resource.k8s.io";

/// The cluster's nodes and RuntimeClasses, and the objects that were fetched for one pod.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub nodes: &'a NodeIndex,
    /// The cluster's RuntimeClasses. If they are not known, every class is taken to exist.
    pub runtime_classes: Option<&'a RuntimeClasses>,
    pub answers: &'a Answers,
    /// The time, which decides whether a permission has run out.
    pub now: OffsetDateTime,
}

impl Facts<'static> {
    /// No facts at all. The time is the latest there is, so every permission that has an end has run out.
    pub const NONE: Self = Self {
        nodes: &NodeIndex::new(),
        runtime_classes: None,
        answers: &Answers::new(),
        now: PrimitiveDateTime::MAX.assume_utc(),
    };
}

impl<'a> Facts<'a> {
    /// The answer to a look-up. `None` is a look-up that was not made.
    pub fn answer(self, kind: LookupKind, name: &str) -> Option<&'a Answer> {
        // An ordinary pod has no answers, so the key is built only if there are some.
        Some(self.answers).filter(|answers| !answers.is_empty())?.get(&Lookup { kind, name: name.to_owned() })
    }

    /// What a key of a ConfigMap or Secret asks for. `None` is a key that is missing, or was not read.
    pub fn key(self, kind: LookupKind, name: &str, key: &str) -> Option<RequestedDevices> {
        match self.answer(kind, name)? {
            Answer::Keys(keys) => keys.get(key),
            _ => None,
        }
    }

    /// The claim or template that an item of `resourceClaims` names, if it was read.
    pub fn claim(self, reference: &PodResourceClaim) -> Option<&'a Claim> {
        let (kind, name) = LookupKind::of_claim(reference);
        match self.answer(kind, name)? {
            Answer::Claim(claim) => Some(claim),
            _ => None,
        }
    }

    /// Whether the cluster lacks DRA. Its API server then drops a pod's claims, but only after it has shown them to us.
    pub fn drops_claims(self) -> bool {
        matches!(self.answer(LookupKind::ApiGroup, DRA_GROUP), Some(Answer::Missing))
    }

    /// The node of this name, from the index or from a look-up.
    pub fn node(self, name: &str) -> Option<&'a Node> {
        self.nodes.get(name).or_else(|| match self.answer(LookupKind::Node, name)? {
            Answer::Node(node) => Some(node),
            _ => None,
        })
    }

    /// The RuntimeClass of this name. `None` is a class that does not exist.
    pub fn runtime_class(self, name: &str) -> Option<&'a RuntimeClass> {
        self.runtime_classes.map_or(Some(RuntimeClass::UNKNOWN), |classes| classes.get(name))
    }
}

/// An object that a pod refers to, and that must be fetched. All but nodes and API groups are in the pod's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lookup {
    pub kind: LookupKind,
    pub name: String,
}

/// The kind of object that a look-up fetches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
pub enum LookupKind {
    Node,
    ResourceClaim,
    ResourceClaimTemplate,
    ConfigMap,
    Secret,
    #[strum(serialize = "APIGroup")]
    ApiGroup,
}

impl LookupKind {
    /// The object that an item of `resourceClaims` names. The API server refuses an item that names two.
    pub fn of_claim<'a>(reference: &'a PodResourceClaim) -> (Self, &'a str) {
        match &*reference.resource_claim_name {
            "" => (Self::ResourceClaimTemplate, &reference.resource_claim_template_name),
            name => (Self::ResourceClaim, name),
        }
    }
}

/// The answers to one pod's look-ups. A look-up that is not here was not made, and is not held against the pod.
pub type Answers = BTreeMap<Lookup, Answer>;

/// The result of one look-up.
#[derive(Clone, Debug)]
pub enum Answer {
    Node(Node),
    Claim(Claim),
    Keys(ObjectKeys),
    Exists,
    Missing,
    Failed,
}

impl Answer {
    /// Reads a claim, a claim's template, a ConfigMap or a Secret.
    pub fn read(kind: LookupKind, object: &Value) -> Self {
        match kind {
            LookupKind::ResourceClaim | LookupKind::ResourceClaimTemplate => Self::Claim(Claim::read(object)),
            LookupKind::ConfigMap | LookupKind::Secret => {
                Self::Keys(ObjectKeys::read(object, kind == LookupKind::Secret))
            }
            LookupKind::Node | LookupKind::ApiGroup => Self::Exists,
        }
    }

    /// Keeps only what admission asks about. `scan` also asks about other keys.
    pub fn for_admission(self) -> Self {
        match self {
            Self::Keys(keys) => Self::Keys(keys.only_guarded()),
            other => other,
        }
    }
}
