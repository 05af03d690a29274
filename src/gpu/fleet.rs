//! Nodes as they are at this moment. Admission needs less, so the rest is kept beside `NodeIndex`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as api;

use super::catalog;
use super::catalog::ResourceKind;
use super::demand::Amounts;
use super::node::Node;
use super::node_index::NodeIndex;
use crate::k8s::{Taint, quantity};
use crate::policy::{Policy, Vendor};

#[derive(Default)]
pub struct Fleet {
    pub nodes: NodeIndex,
    states: BTreeMap<String, State>,
}

#[derive(Debug)]
pub struct State {
    /// With those that come and go.
    pub taints: Vec<Taint>,
    pub is_cordoned: bool,
    pub allocatable: Amounts,
    /// With the devices that are unhealthy.
    pub capacity: Amounts,
    /// Empty where the kubelet does not report them.
    pub handlers: Vec<String>,
}

impl Fleet {
    pub fn insert(&mut self, node: api::Node) {
        let (spec, status) = (node.spec.as_ref(), node.status.as_ref());
        let [allocatable, capacity] =
            [status.map(|all| &all.allocatable), status.map(|all| &all.capacity)].map(|list| {
                let quantities = list.into_iter().flatten().flatten();
                quantities.map(|(name, size)| (name.clone(), quantity::amount(name, &size.0))).collect()
            });
        let handlers = status.into_iter().flat_map(|status| status.runtime_handlers.iter().flatten());
        // The default handler is listed a second time, with no name.
        let mut handlers: Vec<_> =
            handlers.filter_map(|handler| handler.name.clone()).filter(|name| !name.is_empty()).collect();
        handlers.sort();
        let state = State {
            taints: spec.into_iter().flat_map(|spec| spec.taints.iter().flatten()).cloned().map(Taint::from).collect(),
            is_cordoned: spec.is_some_and(|spec| spec.unschedulable == Some(true)),
            allocatable,
            capacity,
            handlers,
        };
        let node = Node::from(node);
        self.states.insert(node.name.clone(), state);
        self.nodes.insert(node);
    }

    pub fn get(&self, name: &str) -> Option<Machine<'_>> {
        Some(Machine { node: self.nodes.get(name)?, state: self.states.get(name)? })
    }

    pub fn iter(&self) -> impl Iterator<Item = Machine<'_>> {
        self.states.keys().filter_map(|name| self.get(name))
    }
}

/// One node of the fleet.
#[derive(Clone, Copy, Debug)]
pub struct Machine<'a> {
    pub node: &'a Node,
    pub state: &'a State,
}

impl<'a> Machine<'a> {
    pub fn name(self) -> &'a str {
        &self.node.name
    }

    pub fn label(self, key: &str) -> Option<&'a str> {
        self.node.label(key)
    }

    /// Those that keep pods away and do not pass by themselves.
    pub fn lasting_taints(self, policy: &Policy) -> impl Iterator<Item = &'a Taint> {
        self.node.lasting_taints(policy).filter(|taint| taint.blocks())
    }

    /// The GPU resources and DRA drivers that pods can get a GPU from, with how many each has.
    pub fn gpus(self, policy: &Policy) -> impl Iterator<Item = (&'a str, u64)> {
        let advertised = self.node.resources.iter().filter(|(name, _)| catalog::is_gpu_resource(name, policy));
        advertised.map(|(name, count)| (name.as_str(), *count)).chain(self.dra_gpus(policy))
    }

    /// The DRA drivers that publish GPUs on it, with how many each has.
    pub fn dra_gpus(self, policy: &Policy) -> impl Iterator<Item = (&'a str, u64)> {
        let devices = self.node.dra_devices.iter().map(|(driver, count)| (&**driver, *count));
        devices.filter(|(driver, _)| catalog::class_vendor(driver, policy).is_some())
    }

    /// What it advertises under `nvidia.com` that is not known to be a GPU, or to be none.
    pub fn unknown_resources(self, policy: &Policy) -> impl Iterator<Item = &'a str> {
        let names = self.node.resources.keys().map(String::as_str);
        names.filter(|name| catalog::resource_kind(name, policy) == Some(ResourceKind::Unknown))
    }

    /// The label that says that it has an NVIDIA card, whether or not that is advertised.
    pub fn card_label(self) -> Option<&'static str> {
        self.node.cards.iter().find(|(vendor, _)| *vendor == Vendor::Nvidia).map(|(_, key)| *key)
    }

    /// Whether it has an NVIDIA card that no pod can get, and that is not kept for virtual machines or switched off.
    pub fn has_idle_card(self, policy: &Policy) -> bool {
        // KubeVirt's resources are named after the model, in capitals.
        let is_for_machines = self.label("nvidia.com/gpu.workload.config").is_some_and(|kind| kind.starts_with("vm-"))
            || self.unknown_resources(policy).any(|name| name.contains(char::is_uppercase));
        self.card_label().is_some()
            && !self.node.offered_vendors(policy).any(|vendor| vendor == Vendor::Nvidia)
            && !is_for_machines
            && self.label("nvidia.com/gpu.deploy.operands") != Some("false")
    }

    /// Whose GPUs it has, by any sign.
    pub fn vendors(self, policy: &Policy) -> Vec<Vendor> {
        self.node.vendors(policy)
    }

    pub fn has_gpus(self, policy: &Policy) -> bool {
        self.node.is_gpu_node(policy)
    }

    /// False where it reports no handlers at all.
    pub fn lacks_handler(self, handler: &str) -> bool {
        let handlers = &self.state.handlers;
        !handler.is_empty() && !handlers.is_empty() && !handlers.iter().any(|known| known == handler)
    }
}
