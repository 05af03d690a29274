//! GPU nodes, in groups that are alike.

use std::collections::BTreeMap;

use serde::Serialize;

use super::context::DoctorContext;
use crate::diagnose::client::{ClusterReader, ReadError, UnlessForbidden};
use crate::diagnose::inventory;
use crate::diagnose::report::Gaps;
use crate::diagnose::scheduling::Amounts;
use crate::diagnose::usage::{Usage, claimed_devices};
use crate::gpu::is_extended;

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

/// Groups the GPU nodes into pools, and counts their GPUs.
pub async fn read(
    reader: &ClusterReader,
    context: &DoctorContext<'_>,
    gaps: &mut Gaps,
) -> Result<Vec<Pool>, ReadError> {
    if context.gpu_nodes.is_empty() {
        return Ok(Vec::new());
    }
    let usage = Usage::read(reader, None, context.policy(), gaps).await.unless_forbidden()?;
    let claimed = claimed_devices(reader, context.snapshot).await.unless_forbidden()?;
    if usage.is_none() || claimed.is_none() {
        gaps.note_imprecision(
            "You may not list the pods or claims of all namespaces, so it is not known how many GPUs are in use.",
        );
    }

    let mut pools = BTreeMap::new();
    for node in &context.gpu_nodes {
        let name = POOL_LABELS.iter().find_map(|label| node.label(label));
        let taints: Vec<_> = node.lasting_taints(context.policy()).map(ToString::to_string).collect();
        let gpus: BTreeMap<_, _> =
            context.policies.iter().flat_map(|(_, policy)| inventory::gpus(node, policy)).collect();
        let kind = (name, Vec::from_iter(gpus.keys().copied()), taints.clone(), &node.shape().runtime_handlers);
        let pool = pools.entry(kind).or_insert_with(|| Pool {
            name: name.map(str::to_owned),
            nodes: Vec::new(),
            gpus: BTreeMap::new(),
            taints,
            runtime_handlers: node.shape().runtime_handlers.clone(),
        });
        pool.nodes.push(node.name().to_owned());
        for (resource, total) in gpus {
            let count = |amounts: Option<&Amounts>| amounts.and_then(|all| all.get(resource)).copied().unwrap_or(0);
            // A driver's name has no slash, and a resource's has one.
            let in_use = match !is_extended(resource) {
                true => claimed.as_ref().map(|claimed| count(claimed.get(node.name()))),
                false => usage.as_ref().map(|usage| count(Some(&usage.of(node.name()).used))),
            };
            let sum = pool.gpus.entry(resource.to_owned()).or_insert(Gpus { in_use: Some(0), total: 0 });
            sum.in_use = sum.in_use.zip(in_use).map(|(sum, more)| sum.saturating_add(more));
            sum.total = sum.total.saturating_add(total);
        }
    }
    Ok(pools.into_values().collect())
}
