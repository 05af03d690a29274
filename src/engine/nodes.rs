//! All nodes, indexed. Thousands of them share a few taints, resources and labels, so a review looks at one
//! node of each shape, and a label is stored once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::node::{Label, Node};
use crate::pod::Taint;

/// The places in `Nodes::slots` of the nodes that have something, in order.
pub(super) type Slots = Vec<u32>;

/// All that rules read of a node, but for its name and labels.
type Shape = (Vec<Taint>, BTreeMap<String, u64>);

#[derive(Debug, Default)]
pub struct Nodes {
    slots: Vec<Option<Node>>,
    free: Slots,
    by_name: BTreeMap<String, u32>,
    by_shape: BTreeMap<Shape, Slots>,
    by_taint: BTreeMap<Taint, Slots>,
    by_resource: BTreeMap<String, Slots>,
    by_label: BTreeMap<String, Values>,
}

/// The nodes that have each value of one label.
pub(super) type Values = BTreeMap<String, (Arc<Label>, Slots)>;

fn enter(slots: &mut Slots, slot: u32) {
    if let Err(place) = slots.binary_search(&slot) {
        slots.insert(place, slot);
    }
}

/// Whether it was the last.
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

impl Nodes {
    pub const fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            by_name: BTreeMap::new(),
            by_shape: BTreeMap::new(),
            by_taint: BTreeMap::new(),
            by_resource: BTreeMap::new(),
            by_label: BTreeMap::new(),
        }
    }

    pub fn insert(&mut self, mut node: Node) {
        // Most of a node's updates are heartbeats.
        if self.get(&node.name) == Some(&node) {
            return;
        }
        self.remove(&node.name);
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
        node.taints.iter().for_each(|taint| enter(self.by_taint.entry(taint.clone()).or_default(), slot));
        node.resources.keys().for_each(|name| enter(self.by_resource.entry(name.clone()).or_default(), slot));
        enter(self.by_shape.entry((node.taints.clone(), node.resources.clone())).or_default(), slot);
        self.by_name.insert(node.name.clone(), slot);
        self.slots[slot as usize] = Some(node);
    }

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
        node.taints.iter().for_each(|taint| leave_index(&mut self.by_taint, taint, slot));
        node.resources.keys().for_each(|name| leave_index(&mut self.by_resource, name, slot));
        leave_index(&mut self.by_shape, &(node.taints, node.resources), slot);
    }

    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &String> {
        self.by_name.keys()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.at(self.slot_of(name)?)
    }

    pub(super) fn distinct_taints(&self) -> impl Iterator<Item = &Taint> {
        self.by_taint.keys()
    }

    pub(super) fn advertise(&self, resource: &str) -> bool {
        self.by_resource.contains_key(resource)
    }

    /// One node of each shape, and all that are like it.
    pub(super) fn shapes(&self) -> impl Iterator<Item = (&Node, &Slots)> {
        self.by_shape.values().filter_map(|slots| Some((self.at(*slots.first()?)?, slots)))
    }

    pub(super) fn values_of(&self, label: &str) -> Option<&Values> {
        self.by_label.get(label)
    }

    pub(super) fn slot_of(&self, name: &str) -> Option<u32> {
        self.by_name.get(name).copied()
    }

    pub(super) fn at(&self, slot: u32) -> Option<&Node> {
        self.slots.get(slot as usize)?.as_ref()
    }

    pub(super) fn slot_count(&self) -> usize {
        self.slots.len()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1 as api;
    use serde_json::json;

    use super::*;

    fn node(name: &str, taint: &str) -> Node {
        let spec = json!({"taints": [{"key": taint, "effect": "NoSchedule"}]});
        let node = json!({"metadata": {"name": name, "labels": {"host": name, "pool": taint}}, "spec": spec, "status": {"capacity": {format!("{taint}/gpu"): "1"}}});
        serde_json::from_value::<api::Node>(node).unwrap().into()
    }

    #[test]
    fn the_indexes_forget_what_the_last_node_loses() {
        let mut nodes = Nodes::new();
        let known = |nodes: &Nodes| {
            (nodes.distinct_taints().map(|taint| taint.key.clone()).collect::<String>(), nodes.advertise("a/gpu"))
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
}
