//! Finds the nodes that a pod's selector and affinity allow, without visiting them all.
//!
//! `placement::selects` decides for each node. The index only spares it the nodes that cannot pass.

use std::cell::LazyCell;

use fixedbitset::FixedBitSet;

use super::classified_pod::ClassifiedPod;
use super::node::Node;
use super::node_index::{LabelValues, NodeIndex};
use super::placement;
use crate::k8s::{NodeSelectorRequirement, NodeSelectorTerm};

/// A label with more values than this, such as the host's name, is searched only for those that a pod lists.
const MOST_VALUES_TRIED: usize = 256;

/// Returns one node that the pod allows for each shape that `is_wanted`, if the shape has such a node.
pub fn one_of_each_shape<'a>(
    pod: &ClassifiedPod<'a>,
    is_wanted: impl Fn(&Node) -> bool,
) -> impl Iterator<Item = &'a Node> {
    let nodes = pod.facts.nodes;
    let candidates = LazyCell::new(move || candidates(pod, nodes));
    nodes.shapes().filter(move |(first, _)| is_wanted(first)).filter_map(move |(first, slots)| {
        if placement::selects(pod, first) {
            return Some(first);
        }
        let candidates = &*candidates;
        let left = slots.iter().filter(|slot| candidates.contains(**slot as usize));
        left.filter_map(|slot| nodes.at(*slot)).find(|node| placement::selects(pod, node))
    })
}

/// Returns a node that `is_wanted`, and on which the scheduler could place the pod. Where that is too much work to find
/// out, every node is taken to be open to the pod.
pub fn any_open_node<'a>(pod: &ClassifiedPod<'a>, is_wanted: impl Fn(&Node) -> bool) -> Option<&'a Node> {
    if placement::is_too_costly(pod) {
        return pod.facts.nodes.shapes().map(|(node, _)| node).find(|node| is_wanted(node));
    }
    one_of_each_shape(pod, |node| placement::blocking_taint(pod, node).is_none() && is_wanted(node)).next()
}

fn candidates(pod: &ClassifiedPod, nodes: &NodeIndex) -> FixedBitSet {
    let mut candidates = match pod.spec.affinity.terms() {
        Some(terms) => terms.fold(set(nodes, []), |any, term| &any | &may_match(nodes, term)),
        None => all(nodes),
    };
    for (key, value) in pod.node_selector() {
        candidates &= with_any_of(nodes, key, [value]);
    }
    candidates
}

fn may_match(nodes: &NodeIndex, term: &NodeSelectorTerm) -> FixedBitSet {
    let mut left = all(nodes);
    for names in term.match_fields.iter().filter_map(NodeSelectorRequirement::only_values) {
        left &= set(nodes, names.filter_map(|name| nodes.slot_of(name)));
    }
    for requirement in term.match_expressions.iter() {
        if let Some(values) = requirement.only_values() {
            left &= with_any_of(nodes, &requirement.key, values);
            continue;
        }
        let values = nodes.values_of(&requirement.key);
        if values.map_or(0, LabelValues::len) <= MOST_VALUES_TRIED {
            let holds_without = requirement.holds_for(None);
            let values = values.into_iter().flat_map(LabelValues::keys).map(String::as_str);
            let unlike = values.filter(|value| requirement.holds_for(Some(value)) != holds_without);
            let unlike = with_any_of(nodes, &requirement.key, unlike);
            if holds_without { left.difference_with(&unlike) } else { left &= unlike }
        }
    }
    left
}

fn with_any_of<'v>(nodes: &NodeIndex, key: &str, values: impl IntoIterator<Item = &'v str>) -> FixedBitSet {
    let known = nodes.values_of(key);
    set(nodes, values.into_iter().filter_map(|value| known?.get(value)).flat_map(|(_, slots)| slots).copied())
}

fn set(nodes: &NodeIndex, slots: impl IntoIterator<Item = u32>) -> FixedBitSet {
    let mut set = FixedBitSet::with_capacity(nodes.slot_count());
    slots.into_iter().for_each(|slot| set.insert(slot as usize));
    set
}

fn all(nodes: &NodeIndex) -> FixedBitSet {
    let mut all = set(nodes, []);
    all.insert_range(..);
    all
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1 as api;
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;
    use crate::gpu::facts::Facts;
    use crate::gpu::input::Input;
    use crate::k8s::Pod;
    use crate::policy::Policy;

    #[test]
    fn the_index_finds_what_a_search_of_every_node_finds() {
        let (mut random, mut nodes) = (fastrand::Rng::with_seed(6), NodeIndex::new());
        let (policy, mut counts) = (Policy::default(), [0, 0]);
        for _ in 0..1500 {
            let mut number = |most| random.usize(..most).to_string();
            let name = number(400);
            let labels = json!({"host": name, number(3): number(6), "pool": number(40)});
            let node =
                json!({"metadata": {"name": name, "labels": labels}, "status": {"capacity": {"a/b": number(9)}}});
            nodes.insert(api::Node::deserialize(node).unwrap().into());
            nodes.remove(&number(4000));

            let mut requirement = |keys: &[&str]| {
                let operator = random.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
                json!({"key": random.choice(keys), "operator": operator, "values": [random.usize(..8).to_string(), "3"]})
            };
            let keys = ["host", "pool", "0", "1", "none"];
            let mut terms = [
                json!({"matchExpressions": [requirement(&keys), requirement(&keys)]}),
                json!({"matchExpressions": [requirement(&keys)], "matchFields": [requirement(&["metadata.name"])]}),
            ]
            .map(Some);
            terms[random.usize(..2)].take_if(|_| random.bool());
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            let selector = if random.bool() { json!({"2": "4"}) } else { Value::Null };
            let value = json!({"spec": {"nodeSelector": selector, "affinity": {"nodeAffinity": required}}});

            let pod = Pod::deserialize(&value).unwrap();
            let pod = ClassifiedPod::new(&Input::running(&pod), &policy, Facts { nodes: &nodes, ..Facts::NONE });
            let searched = nodes.shapes().filter_map(|(_, slots)| {
                slots.iter().filter_map(|slot| nodes.at(*slot)).find(|node| placement::selects(&pod, node))
            });
            let found: Vec<_> = one_of_each_shape(&pod, |_| true).collect();
            assert_eq!(found, searched.collect::<Vec<_>>(), "{value}");
            counts[usize::from(found.is_empty())] += 1;
        }
        assert!(counts.iter().all(|count| *count > 200), "{counts:?}");
    }
}
