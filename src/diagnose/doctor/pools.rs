//! GPU nodes, in groups that are alike.

use std::collections::BTreeMap;

use serde::Serialize;

use super::context::DoctorContext;
use super::gpu_pods::GpuPods;
use crate::diagnose::client::{ClusterReader, ReadError, UnlessForbidden};
use crate::diagnose::inventory;
use crate::diagnose::report::Gaps;
use crate::diagnose::usage::claimed_devices;
use crate::gpu::{Node, is_extended};

/// The first of these labels that a node has names its pool.
const POOL_LABELS: &[&str] = &[
    "cloud.google.com/gke-nodepool",
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "nvidia.com/gpu.product",
    "node.kubernetes.io/instance-type",
];

/// A group of GPU nodes that are alike.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub name: Option<String>,
    pub nodes: Vec<String>,
    /// The pool's GPUs, by resource or DRA driver.
    pub gpus: BTreeMap<String, Gpus>,
    pub taints: Vec<String>,
    /// The runtime's handlers. The list is empty where the kubelets do not report them.
    pub runtime_handlers: Vec<String>,
}

/// How many GPUs of one kind a pool has, and how many are in use.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gpus {
    pub in_use: Option<u64>,
    pub total: u64,
}

/// The name that a node's labels give to its pool.
pub fn name_of(node: &Node) -> Option<&str> {
    POOL_LABELS.iter().find_map(|label| node.label(label))
}

/// Groups the GPU nodes into pools. No group is empty.
pub fn group<'a>(context: &DoctorContext<'a>) -> impl Iterator<Item = Vec<&'a Node>> {
    let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &node in &context.gpu_nodes {
        let taints: Vec<_> = node.lasting_taints(context.policy()).collect();
        let resources: Vec<_> = gpus_of(context, node).into_keys().collect();
        pools.entry((name_of(node), resources, taints, &node.shape().runtime_handlers)).or_default().push(node);
    }
    pools.into_values()
}

/// Describes each pool, and counts its GPUs.
pub async fn read(
    reader: &ClusterReader,
    context: &DoctorContext<'_>,
    gpu_pods: Option<&GpuPods>,
    gaps: &mut Gaps,
) -> Result<Vec<Pool>, ReadError> {
    let claimed = claimed_devices(reader, context.snapshot).await.unless_forbidden()?;
    if gpu_pods.is_none() || claimed.is_none() {
        gaps.note_imprecision(
            "You may not list the pods or claims of all namespaces, so it is not known how many GPUs are in use, or where.",
        );
    }
    // A driver's name has no slash, and a resource's has one.
    let in_use = |node: &str, resource: &str| match is_extended(resource) {
        true => gpu_pods.map(|gpu_pods| gpu_pods.in_use(node, resource)),
        false => Some(claimed.as_ref()?.get(node).and_then(|all| all.get(resource)).copied().unwrap_or(0)),
    };
    let pools = group(context).map(|nodes| {
        let mut gpus = BTreeMap::new();
        for node in &nodes {
            for (resource, total) in gpus_of(context, node) {
                let sum = gpus.entry(resource.to_owned()).or_insert(Gpus { in_use: Some(0), total: 0 });
                sum.in_use = sum.in_use.zip(in_use(node.name(), resource)).map(|(sum, more)| sum.saturating_add(more));
                sum.total = sum.total.saturating_add(total);
            }
        }
        Pool {
            name: name_of(nodes[0]).map(str::to_owned),
            nodes: nodes.iter().map(|node| node.name().to_owned()).collect(),
            gpus,
            taints: nodes[0].lasting_taints(context.policy()).map(ToString::to_string).collect(),
            runtime_handlers: nodes[0].shape().runtime_handlers.clone(),
        }
    });
    Ok(pools.collect())
}

fn gpus_of<'a>(context: &DoctorContext, node: &'a Node) -> BTreeMap<&'a str, u64> {
    context.policies.iter().flat_map(|(_, policy)| inventory::gpus(node, policy)).collect()
}
