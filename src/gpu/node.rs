//! A node, trimmed to what rules and commands read, and the one definition of a GPU node.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;

use super::catalog;
use super::passing_taints::{is_passing_taint, without_timestamp};
use crate::k8s::{Taint, quantity};
use crate::policy::{Policy, PolicyTaint, Vendor};

/// A node of the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    name: String,
    /// The labels, sorted by key. A `NodeIndex` stores each label once for all nodes that have it.
    pub(super) labels: Box<[Arc<NodeLabel>]>,
    /// What the node has in common with others. A `NodeIndex` stores each shape once too.
    pub(super) shape: Arc<NodeShape>,
    /// The node's CPU, memory and other built-in resources. They are no part of the shape, because memory differs a
    /// little on every node.
    standard_resources: Box<[(Box<str>, Supply)]>,
}

/// One label of a node.
#[derive(Debug, PartialEq)]
pub struct NodeLabel {
    pub key: String,
    pub value: String,
}

/// What the nodes of one pool have in common. A rule needs to look at only one node of each shape.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeShape {
    /// All taints, including temporary ones such as a cordon's.
    pub taints: Vec<Taint>,
    /// The node's extended resources. A kubelet keeps one here, at zero, while its device plugin is away.
    pub extended_resources: BTreeMap<String, Supply>,
    /// How many devices each DRA driver publishes on the node. A `NodeIndex` fills this in.
    pub dra_devices: Vec<(Arc<str>, u64)>,
    /// The extended resources that DeviceClasses put in front of those drivers, each with its driver. A `NodeIndex`
    /// fills this in.
    pub dra_resources: Vec<(String, Arc<str>)>,
    /// The vendors of the cards that the node's labels show, each with the label's key.
    pub cards: Vec<(Vendor, &'static str)>,
    /// The names of the runtime's handlers, sorted. The list is empty where the kubelet does not report them.
    pub runtime_handlers: Vec<String>,
    pub is_cordoned: bool,
}

/// How much of one resource a node has, in the units of `quantity::amount`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Supply {
    /// What pods can get.
    pub allocatable: u64,
    /// What the node has, including devices that are unhealthy.
    pub capacity: u64,
}

impl From<api::Node> for Node {
    fn from(node: api::Node) -> Self {
        let (spec, status) = (node.spec.unwrap_or_default(), node.status.unwrap_or_default());
        let labels = node.metadata.labels.unwrap_or_default();
        let is_shown = |key: &str, start| labels.get(key).is_some_and(|value| value.starts_with(start));
        let cards = catalog::CARD_LABELS.iter().filter(|(_, key, start)| is_shown(key, *start));
        let mut cards: Vec<_> = cards.map(|&(vendor, key, _)| (vendor, key)).collect();
        cards.dedup_by_key(|(vendor, _)| *vendor);

        let (extended, standard): (BTreeMap<_, _>, _) =
            supplies(&status).into_iter().partition(|(name, _)| catalog::is_extended(name));
        // The default handler is listed a second time, with no name.
        let handlers = status.runtime_handlers.into_iter().flatten().filter_map(|handler| handler.name);
        let mut runtime_handlers: Vec<_> = handlers.filter(|name| !name.is_empty()).collect();
        runtime_handlers.sort();
        Self {
            name: node.metadata.name.unwrap_or_default(),
            labels: labels.into_iter().map(|(key, value)| Arc::new(NodeLabel { key, value })).collect(),
            shape: Arc::new(NodeShape {
                taints: spec.taints.into_iter().flatten().map(|taint| without_timestamp(taint.into())).collect(),
                extended_resources: extended,
                dra_devices: Vec::new(),
                dra_resources: Vec::new(),
                cards,
                runtime_handlers,
                is_cordoned: spec.unschedulable == Some(true),
            }),
            standard_resources: standard.into_iter().map(|(name, supply)| (name.into(), supply)).collect(),
        }
    }
}

/// A node in a manifest may give only one of `capacity` and `allocatable`, which then stands for both.
fn supplies(status: &api::NodeStatus) -> BTreeMap<String, Supply> {
    let mut supplies: BTreeMap<_, Supply> = BTreeMap::new();
    for (name, size) in status.allocatable.as_ref().or(status.capacity.as_ref()).into_iter().flatten() {
        let amount = quantity::amount(name, &size.0);
        supplies.insert(name.clone(), Supply { allocatable: amount, capacity: amount });
    }
    for (name, size) in status.capacity.iter().flatten() {
        let supply = supplies.entry(name.clone()).or_default();
        supply.capacity = supply.capacity.max(quantity::amount(name, &size.0));
    }
    supplies
}

impl Node {
    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the node has in common with others of its pool.
    pub fn shape(&self) -> &NodeShape {
        &self.shape
    }

    /// The value of one of the node's labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        let index = self.labels.binary_search_by(|label| (*label.key).cmp(key)).ok()?;
        Some(&self.labels[index].value)
    }

    /// How much of a resource the node has. `None` is a resource that its status does not name.
    pub fn supply(&self, resource: &str) -> Option<Supply> {
        let standard = || self.standard_resources.iter().find(|(name, _)| **name == *resource).map(|(_, all)| all);
        self.shape.extended_resources.get(resource).or_else(standard).copied()
    }

    /// The DRA driver that serves an extended resource on the node, where no device plugin does.
    pub fn dra_driver_of(&self, resource: &str) -> Option<&str> {
        let by_class = self.shape.dra_resources.iter().find(|(name, _)| name == resource).map(|(_, driver)| &**driver);
        let wanted = by_class.or(resource.strip_prefix(catalog::DEVICE_CLASS_PREFIX))?;
        let mut drivers = self.shape.dra_devices.iter().map(|(driver, _)| &**driver);
        drivers.find(|driver| *driver == wanted && !self.advertises(resource))
    }

    /// How much of a resource the scheduler can give out on the node, from a device plugin or through DRA.
    pub fn schedulable_supply(&self, resource: &str) -> Supply {
        let driver = self.dra_driver_of(resource);
        match self.shape.dra_devices.iter().find(|(name, _)| Some(&**name) == driver) {
            Some(&(_, devices)) => Supply { allocatable: devices, capacity: devices },
            None => self.supply(resource).unwrap_or_default(),
        }
    }

    /// Whether the scheduler can give out a resource on the node, from a device plugin or through DRA.
    pub fn offers(&self, resource: &str) -> bool {
        self.schedulable_supply(resource).capacity > 0
    }

    /// The names of the extended resources that the node offers, from a device plugin or through DRA.
    pub fn offered_resources(&self) -> impl Iterator<Item = &str> {
        let through_dra = self.shape.dra_resources.iter().map(|(name, _)| name.as_str());
        self.advertised_resources().map(|(name, _)| name).chain(through_dra)
    }

    /// How many GPUs the node has under all names and drivers together, including unhealthy ones.
    pub fn gpu_count(&self, policy: &Policy) -> u64 {
        let advertised =
            self.shape.extended_resources.iter().filter(|(name, _)| catalog::is_gpu_resource(name, policy));
        let published =
            self.shape.dra_devices.iter().filter(|(driver, _)| catalog::class_vendor(driver, policy).is_some());
        let counts = advertised.map(|(_, supply)| supply.capacity).chain(published.map(|(_, devices)| *devices));
        counts.fold(0, u64::saturating_add)
    }

    /// Whether the node has more than zero of a resource, even if none of it is healthy.
    pub fn advertises(&self, resource: &str) -> bool {
        self.supply(resource).is_some_and(|supply| supply.capacity > 0)
    }

    /// The extended resources that the node advertises, each with how many pods can get.
    pub fn advertised_resources(&self) -> impl Iterator<Item = (&str, u64)> {
        let advertised = self.shape.extended_resources.iter().filter(|(_, supply)| supply.capacity > 0);
        advertised.map(|(name, supply)| (name.as_str(), supply.allocatable))
    }

    /// Whether the node advertises a GPU, publishes one through DRA, shows a card by a label, or has a policy taint.
    pub fn is_gpu_node(&self, policy: &Policy) -> bool {
        !self.shape.cards.is_empty()
            || self.policy_taints(policy).next().is_some()
            || self.offered_vendors(policy).next().is_some()
    }

    /// The vendors of the node's GPUs, by any sign. A taint counts only where there is no better sign.
    pub fn vendors(&self, policy: &Policy) -> Vec<Vendor> {
        let mut vendors: Vec<_> = self.offered_vendors(policy).chain(self.card_vendors()).collect();
        if vendors.is_empty() {
            let taints =
                policy.taints.iter().filter(|ours| self.shape.taints.iter().any(|taint| ours.describes(taint)));
            vendors.extend(taints.map(|taint| taint.vendor.unwrap_or(Vendor::Nvidia)));
        }
        vendors
    }

    /// The vendors whose GPUs pods can get from the node, through a device plugin or through DRA.
    pub fn offered_vendors(&self, policy: &Policy) -> impl Iterator<Item = Vendor> {
        let advertised =
            self.advertised_resources().filter_map(|(name, _)| catalog::resource_kind(name, policy)?.vendor());
        advertised.chain(self.shape.dra_devices.iter().filter_map(|(driver, _)| catalog::class_vendor(driver, policy)))
    }

    /// The vendors that the node has under any policy.
    pub fn built_in_vendors(&self) -> impl Iterator<Item = Vendor> {
        let advertised =
            self.advertised_resources().filter_map(|(name, _)| catalog::built_in_resource_kind(name)?.vendor());
        let published = self.shape.dra_devices.iter().filter_map(|(driver, _)| catalog::built_in_class_vendor(driver));
        advertised.chain(published).chain(self.card_vendors())
    }

    /// The taints that keep pods away and do not pass by themselves.
    pub fn lasting_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.shape.taints.iter().filter(|taint| taint.blocks() && !is_passing_taint(taint, policy))
    }

    /// The taints that the policy lists as reserving GPU nodes.
    pub fn policy_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.shape.taints.iter().filter(|taint| policy.lists(taint))
    }

    /// The first of the policy's taints that is meant for nodes with this one's GPUs.
    pub fn suitable_taint<'p>(&self, policy: &'p Policy) -> Option<&'p PolicyTaint> {
        let vendors = self.vendors(policy);
        policy.taints.iter().find(|taint| taint.vendor.is_none_or(|vendor| vendors.contains(&vendor)))
    }

    fn card_vendors(&self) -> impl Iterator<Item = Vendor> {
        self.shape.cards.iter().map(|(vendor, _)| *vendor)
    }
}
