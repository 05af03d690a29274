//! What the engine knows of the cluster.

use std::collections::BTreeMap;

use serde_json::Value;
use strum::IntoStaticStr;

use super::claim::Claim;
use super::keys::{Devices, Keys};
use super::node::Node;
use super::node_index::NodeIndex;
use super::runtime_class::{RuntimeClass, RuntimeClasses};
use crate::k8s::PodClaim;

pub const DRA_GROUP: &str = "resource.k8s.io";

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub nodes: &'a NodeIndex,
    /// Where none are known, every class is taken to exist.
    pub runtime_classes: Option<&'a RuntimeClasses>,
    pub answers: &'a Answers,
}

impl Facts<'static> {
    /// For a server that stands alone.
    pub const NONE: Self = Self { nodes: &NodeIndex::new(), runtime_classes: None, answers: &Answers::new() };
}

impl<'a> Facts<'a> {
    pub fn answer(self, kind: LookupKind, name: &str) -> Option<&'a Answer> {
        // An ordinary pod has no answers, and is spared building the key.
        Some(self.answers).filter(|answers| !answers.is_empty())?.get(&Lookup { kind, name: name.to_owned() })
    }

    /// What a key of a ConfigMap or Secret asks for. `None` is a key that is missing, or was not read.
    pub fn key(self, kind: LookupKind, name: &str, key: &str) -> Option<Devices> {
        match self.answer(kind, name)? {
            Answer::Keys(keys) => keys.get(key),
            _ => None,
        }
    }

    /// The claim or template that an item of `resourceClaims` names, if it was read.
    pub fn claim(self, reference: &PodClaim) -> Option<&'a Claim> {
        let (kind, name) = LookupKind::of_claim(reference);
        match self.answer(kind, name)? {
            Answer::Claim(claim) => Some(claim),
            _ => None,
        }
    }

    /// Without DRA the API server drops a pod's claims, but only after it has shown them to us.
    pub fn drops_claims(self) -> bool {
        matches!(self.answer(LookupKind::ApiGroup, DRA_GROUP), Some(Answer::Missing))
    }

    pub fn node(self, name: &str) -> Option<&'a Node> {
        self.nodes.get(name).or_else(|| match self.answer(LookupKind::Node, name)? {
            Answer::Node(node) => Some(node),
            _ => None,
        })
    }

    pub fn runtime_class(self, name: &str) -> Option<&'a RuntimeClass> {
        self.runtime_classes.map_or(Some(RuntimeClass::UNKNOWN), |classes| classes.get(name))
    }
}

/// An object that a pod refers to. All but nodes and API groups are in the pod's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lookup {
    pub kind: LookupKind,
    pub name: String,
}

/// Named as the objects' kinds are.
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
    pub fn of_claim<'a>(reference: &'a PodClaim) -> (Self, &'a str) {
        match &*reference.resource_claim_name {
            "" => (Self::ResourceClaimTemplate, &reference.resource_claim_template_name),
            name => (Self::ResourceClaim, name),
        }
    }
}

/// A look-up without an answer was not made, and is not held against the pod.
pub type Answers = BTreeMap<Lookup, Answer>;

#[derive(Clone, Debug)]
pub enum Answer {
    Node(Node),
    Claim(Claim),
    Keys(Keys),
    Exists,
    Missing,
    Failed,
}

impl Answer {
    /// Reads a claim, a claim's template, a ConfigMap or a Secret.
    pub fn read(kind: LookupKind, object: &Value) -> Self {
        match kind {
            LookupKind::ResourceClaim | LookupKind::ResourceClaimTemplate => Self::Claim(Claim::read(object)),
            LookupKind::ConfigMap | LookupKind::Secret => Self::Keys(Keys::read(object, kind == LookupKind::Secret)),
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
