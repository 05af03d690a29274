//! All nodes of a cluster, indexed. Thousands of them share a few taints, resources and labels, so a review looks at
//! one node of each shape, and each label is stored once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::node::{Node, NodeLabel, NodeShape};
use super::passing_taints::is_passing_taint;
use crate::k8s::{ResourceSliceSpec, Taint};
use crate::policy::{Policy, PolicyTaint, Vendor};

/// The sorted indexes, in `NodeIndex::slots`, of the nodes that have a shape or a label.
pub type Slots = Vec<u32>;

/// A ResourceSlice, as it is kept under its node.
#[derive(Clone, Debug)]
struct Slice {
    name: Arc<str>,
    driver: Arc<str>,
    devices: u64,
}

/// The cluster's nodes, which can be found by name, by shape and by label.
#[derive(Clone, Debug, Default)]
pub struct NodeIndex {
    slots: Vec<Option<Node>>,
    free: Slots,
    by_name: BTreeMap<String, u32>,
    by_shape: BTreeMap<Arc<NodeShape>, Slots>,
    by_taint: BTreeMap<Taint, Slots>,
    by_resource: BTreeMap<String, Slots>,
    by_label: BTreeMap<String, LabelValues>,
    by_vendor: BTreeMap<Vendor, Slots>,
    /// The ResourceSlices by the name of their node. A node may arrive later than its slices.
    slices_by_node: BTreeMap<Arc<str>, Vec<Slice>>,
    node_by_slice: BTreeMap<Arc<str>, Arc<str>>,
    /// The names of DRA drivers, each stored once.
    drivers: BTreeSet<Arc<str>>,
    /// The `extendedResourceName` of each DeviceClass that has one.
    resource_by_class: BTreeMap<String, String>,
}

/// The nodes that have each value of one label.
pub type LabelValues = BTreeMap<String, (Arc<NodeLabel>, Slots)>;

fn enter(slots: &mut Slots, slot: u32) {
    if let Err(place) = slots.binary_search(&slot) {
        slots.insert(place, slot);
    }
}

/// Removes a node from a list, and returns whether the list is now empty.
fn leave(slots: &mut Slots, slot: u32) -> bool {
    if let Ok(place) = slots.binary_search(&slot) {
        slots.remove(place);
    }
    slots.is_empty()
}

fn leave_index<K: Ord>(index: &mut BTreeMap<K, Slots>, key: &K, slot: u32) {
    if index.get_mut(key).is_some_and(|slots| leave(slots, slot)) {
        index.remove(key);
    }
}

impl NodeIndex {
    /// Creates an index without nodes.
    pub const fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            by_name: BTreeMap::new(),
            by_shape: BTreeMap::new(),
            by_taint: BTreeMap::new(),
            by_resource: BTreeMap::new(),
            by_label: BTreeMap::new(),
            by_vendor: BTreeMap::new(),
            slices_by_node: BTreeMap::new(),
            node_by_slice: BTreeMap::new(),
            drivers: BTreeSet::new(),
            resource_by_class: BTreeMap::new(),
        }
    }

    /// Adds a node, or replaces the one of the same name.
    pub fn insert(&mut self, mut node: Node) {
        let dra_devices = self.dra_devices_of(node.name());
        // Selectors are not evaluated. Each GPU driver names the class of all its devices after itself.
        let served =
            |(driver, _): &(Arc<str>, _)| Some((self.resource_by_class.get(&**driver)?.clone(), Arc::clone(driver)));
        let shape = Arc::make_mut(&mut node.shape);
        shape.dra_resources = dra_devices.iter().filter_map(served).collect();
        shape.dra_devices = dra_devices;
        // Most of a node's updates are heartbeats, which change nothing that is kept.
        if self.get(node.name()) == Some(&node) {
            return;
        }
        self.remove(node.name());
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        for label in &mut node.labels {
            let values = self.by_label.entry(label.key.clone()).or_default();
            let (shared, slots) = values.entry(label.value.clone()).or_insert_with(|| (Arc::clone(label), Vec::new()));
            *label = Arc::clone(shared);
            enter(slots, slot);
        }
        node.shape.taints.iter().for_each(|taint| enter(self.by_taint.entry(taint.clone()).or_default(), slot));
        node.offered_resources().for_each(|name| enter(self.by_resource.entry(name.to_owned()).or_default(), slot));
        node.built_in_vendors().for_each(|vendor| enter(self.by_vendor.entry(vendor).or_default(), slot));
        let same_shape = self.by_shape.entry(Arc::clone(&node.shape));
        node.shape = Arc::clone(same_shape.key());
        enter(same_shape.or_default(), slot);
        self.by_name.insert(node.name().to_owned(), slot);
        self.slots[slot as usize] = Some(node);
    }

    /// Forgets a node.
    pub fn remove(&mut self, name: &str) {
        let Some(slot) = self.by_name.remove(name) else { return };
        let Some(node) = self.slots[slot as usize].take() else { return };
        self.free.push(slot);
        for label in &node.labels {
            let Some(values) = self.by_label.get_mut(&label.key) else { continue };
            if values.get_mut(&label.value).is_some_and(|(_, slots)| leave(slots, slot)) {
                values.remove(&label.value);
            }
            if values.is_empty() {
                self.by_label.remove(&label.key);
            }
        }
        node.shape.taints.iter().for_each(|taint| leave_index(&mut self.by_taint, taint, slot));
        node.offered_resources().for_each(|name| leave_index(&mut self.by_resource, &name.to_owned(), slot));
        node.built_in_vendors().for_each(|vendor| leave_index(&mut self.by_vendor, &vendor, slot));
        leave_index(&mut self.by_shape, &node.shape, slot);
    }

    /// Records a ResourceSlice. A node that offers its GPUs through DRA advertises none.
    pub fn insert_slice(&mut self, name: &str, spec: &ResourceSliceSpec) {
        self.remove_slice(name);
        let devices = spec.device_count();
        if devices == 0 || spec.node_name.is_empty() {
            return;
        }
        let driver = self.drivers.get(&*spec.driver).cloned().unwrap_or_else(|| spec.driver.as_str().into());
        self.drivers.insert(Arc::clone(&driver));
        let (name, entry) = (Arc::from(name), self.slices_by_node.entry(spec.node_name.as_str().into()));
        self.node_by_slice.insert(Arc::clone(&name), Arc::clone(entry.key()));
        let slices = entry.or_default();
        slices.reserve_exact(1);
        slices.push(Slice { name, driver, devices });
        self.reindex(&spec.node_name);
    }

    /// Forgets a ResourceSlice.
    pub fn remove_slice(&mut self, name: &str) {
        let Some(node) = self.node_by_slice.remove(name) else { return };
        if let Some(slices) = self.slices_by_node.get_mut(&node) {
            slices.retain(|slice| *slice.name != *name);
            if slices.is_empty() {
                self.slices_by_node.remove(&node);
            }
        }
        self.reindex(&node);
    }

    /// The names of the ResourceSlices that give a node devices.
    pub fn slice_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.node_by_slice.keys().map(|name| &**name)
    }

    /// Records the extended resource that a DeviceClass serves. `None` is a class that serves none, or is gone.
    pub fn set_device_class(&mut self, class: &str, resource: Option<&str>) {
        let old = match resource {
            Some(resource) => self.resource_by_class.insert(class.to_owned(), resource.to_owned()),
            None => self.resource_by_class.remove(class),
        };
        if old.as_deref() != resource {
            let nodes: Vec<_> = self.slices_by_node.keys().cloned().collect();
            nodes.iter().for_each(|node| self.reindex(node));
        }
    }

    /// The names of the DeviceClasses that serve an extended resource.
    pub fn device_class_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.resource_by_class.keys().map(String::as_str)
    }

    fn dra_devices_of(&self, node: &str) -> Vec<(Arc<str>, u64)> {
        let mut devices = BTreeMap::new();
        for slice in self.slices_by_node.get(node).into_iter().flatten() {
            *devices.entry(Arc::clone(&slice.driver)).or_default() += slice.devices;
        }
        devices.into_iter().collect()
    }

    fn reindex(&mut self, name: &str) {
        if let Some(node) = self.get(name).cloned() {
            self.insert(node);
        }
    }

    /// How many nodes there are.
    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    /// The names of all nodes, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// All nodes, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.by_name.values().filter_map(|slot| self.at(*slot))
    }

    /// The node of this name.
    pub fn get(&self, name: &str) -> Option<&Node> {
        self.at(self.slot_of(name)?)
    }

    /// Each taint that some node has and that does not pass by itself.
    pub fn lasting_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.by_taint.keys().filter(|taint| !is_passing_taint(taint, policy))
    }

    /// Whether some node has this vendor's GPUs, or a taint that the policy keeps for them.
    pub fn has_vendor(&self, vendor: Vendor, policy: &Policy) -> bool {
        let is_on_some_node = |ours: &PolicyTaint| {
            let first = Taint { key: ours.key.clone(), value: String::new(), effect: String::new() };
            let same_key =
                self.by_taint.range(first..).map(|(taint, _)| taint).take_while(|taint| taint.key == ours.key);
            same_key.into_iter().any(|taint| ours.describes(taint))
        };
        self.by_vendor.contains_key(&vendor)
            || policy.taints.iter().filter(|ours| ours.vendor == Some(vendor)).any(is_on_some_node)
    }

    /// Whether some node offers this resource, from a device plugin or through DRA.
    pub fn offer(&self, resource: &str) -> bool {
        self.by_resource.contains_key(resource)
    }

    /// Returns one node of each shape, with the slots of all nodes of that shape.
    pub fn shapes(&self) -> impl Iterator<Item = (&Node, &Slots)> {
        self.by_shape.values().filter_map(|slots| Some((self.at(*slots.first()?)?, slots)))
    }

    /// The values that nodes have for a label, each with the slots of those nodes.
    pub fn values_of(&self, label: &str) -> Option<&LabelValues> {
        self.by_label.get(label)
    }

    /// The slot of the node of this name.
    pub fn slot_of(&self, name: &str) -> Option<u32> {
        self.by_name.get(name).copied()
    }

    /// The node in a slot. `None` is a slot that is free.
    pub fn at(&self, slot: u32) -> Option<&Node> {
        self.slots.get(slot as usize)?.as_ref()
    }

    /// How many slots there are, including free ones.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1 as api;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    fn node(name: &str, taint: &str) -> Node {
        let spec = json!({"taints": [{"key": taint, "effect": "NoSchedule"}]});
        let node = json!({"metadata": {"name": name, "labels": {"host": name, "pool": taint}}, "spec": spec, "status": {"capacity": {format!("{taint}/gpu"): "1"}}});
        serde_json::from_value::<api::Node>(node).unwrap().into()
    }

    #[test]
    fn the_indexes_forget_what_the_last_node_loses() {
        let mut nodes = NodeIndex::new();
        let known = |nodes: &NodeIndex| {
            (nodes.by_taint.keys().map(|taint| taint.key.clone()).collect::<String>(), nodes.offer("a/gpu"))
        };
        nodes.insert(node("one", "a"));
        nodes.insert(node("two", "a"));
        nodes.insert(node("one", "b"));
        assert_eq!(known(&nodes), ("ab".into(), true));
        nodes.remove("two");
        assert_eq!(known(&nodes), ("b".into(), false));
        nodes.insert(node("three", "b"));
        let pools = ["one", "three"].map(|name| &nodes.get(name).unwrap().labels[1]);
        assert!(Arc::ptr_eq(pools[0], pools[1]) && nodes.slot_count() == 2 && nodes.shapes().count() == 1);
        ["one", "three"].into_iter().for_each(|name| nodes.remove(name));
        assert!(nodes.by_label.is_empty() && nodes.by_shape.is_empty());
    }

    #[test]
    fn a_node_has_the_devices_of_its_slices_whichever_arrives_first() {
        let slice = |node| {
            ResourceSliceSpec::deserialize(json!({"driver": "gpu.amd.com", "nodeName": node, "devices": [{}, {}]}))
        };
        let (mut nodes, policy) = (NodeIndex::new(), Policy::default());
        let state = |nodes: &NodeIndex| {
            let devices =
                ["one", "two"].map(|name| nodes.get(name).unwrap().shape.dra_devices.first().map(|all| all.1));
            (devices, nodes.has_vendor(Vendor::Amd, &policy), nodes.shapes().count())
        };
        nodes.insert_slice("a", &slice("one").unwrap());
        ["one", "two"].into_iter().for_each(|name| nodes.insert(node(name, "x")));
        nodes.insert_slice("b", &slice("one").unwrap());
        assert_eq!(state(&nodes), ([Some(4), None], true, 2));
        nodes.insert_slice("b", &slice("two").unwrap());
        assert_eq!(state(&nodes), ([Some(2), Some(2)], true, 1));
        ["a", "b"].into_iter().for_each(|name| nodes.remove_slice(name));
        assert_eq!(state(&nodes), ([None, None], false, 1));
        assert!(nodes.slices_by_node.is_empty());
    }
}
