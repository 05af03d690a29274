//! What a node offers, as the commands report it. Admission needs none of this.

use crate::gpu::{Node, ResourceKind, class_vendor, is_gpu_resource, resource_kind};
use crate::policy::{Policy, Vendor};

/// The GPU resources and DRA drivers that pods can get a GPU from, each with how many it has.
pub fn gpus<'a>(node: &'a Node, policy: &Policy) -> impl Iterator<Item = (&'a str, u64)> {
    let advertised = node.advertised_resources().filter(|(name, _)| is_gpu_resource(name, policy));
    advertised.chain(dra_gpus(node, policy))
}

/// The DRA drivers that publish GPUs on the node, each with how many it has.
pub fn dra_gpus<'a>(node: &'a Node, policy: &Policy) -> impl Iterator<Item = (&'a str, u64)> {
    let devices = node.shape().dra_devices.iter().map(|(driver, count)| (&**driver, *count));
    devices.filter(|(driver, _)| class_vendor(driver, policy).is_some())
}

/// The resources under `nvidia.com` that the node advertises and the catalog does not know.
pub fn unknown_resources<'a>(node: &'a Node, policy: &Policy) -> impl Iterator<Item = &'a str> {
    let names = node.advertised_resources().map(|(name, _)| name);
    names.filter(|name| resource_kind(name, policy) == Some(ResourceKind::Unknown))
}

/// The key of the label that shows an NVIDIA card, whether or not the card is advertised.
pub fn nvidia_card_label(node: &Node) -> Option<&'static str> {
    node.shape().cards.iter().find(|(vendor, _)| *vendor == Vendor::Nvidia).map(|(_, key)| *key)
}

/// Whether the node has an NVIDIA card that no pod can get, and that is not kept for virtual machines or switched off.
pub fn has_idle_card(node: &Node, policy: &Policy) -> bool {
    let is_for_virtual_machines =
        node.label("nvidia.com/gpu.workload.config").is_some_and(|kind| kind.starts_with("vm-"))
            || unknown_resources(node, policy).any(is_for_virtual_machines);
    nvidia_card_label(node).is_some()
        && !node.offered_vendors(policy).any(|vendor| vendor == Vendor::Nvidia)
        && !is_for_virtual_machines
        && node.label("nvidia.com/gpu.deploy.operands") != Some("false")
}

/// Whether an unknown resource under `nvidia.com` is one of KubeVirt's, which are named after the model, in capitals.
pub fn is_for_virtual_machines(resource: &str) -> bool {
    resource.contains(char::is_uppercase)
}
