//! Why a pod has no node: the nodes, in groups that have the same obstacles.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::cause::Cause;
use super::context::ExplainContext;
use super::wording;
use crate::diagnose::client::{ReadError, UnlessForbidden};
use crate::diagnose::fit::{Obstacle, PodFit};
use crate::diagnose::scheduling::Scheduling;
use crate::diagnose::usage::{GpuHolder, Usage, claimed_devices};
use crate::gpu::{Node, is_gpu_resource};
use crate::k8s::PodSpec;
use crate::policy::Policy;

/// Whether a pod fits, and what keeps it off each group of nodes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// Whether the scheduler finds room for the pod. `None` means that this depends on what was not checked.
    pub fits: Option<bool>,
    /// The groups of nodes. Those that are nearest to taking the pod come first.
    pub groups: Vec<NodeGroup>,
    pub not_checked: Vec<String>,
}

/// The nodes that have the same obstacles for a pod.
#[derive(Serialize)]
pub struct NodeGroup {
    pub nodes: Vec<String>,
    /// What keeps the pod off these nodes. The list is empty if it fits there.
    pub causes: Vec<Cause>,
    /// The pods that hold the GPUs which this one waits for, the largest first.
    pub holders: Vec<GpuHolder>,
}

/// Compares a pod with every node, and groups the nodes by their obstacles.
pub async fn explain(
    context: &mut ExplainContext<'_>,
    fit: &PodFit<'_>,
    spec: &PodSpec<'_>,
    scheduling: &Scheduling<'_>,
) -> Result<Option<Placement>, ReadError> {
    let ExplainContext { reader, snapshot, namespace, gaps } = context;
    if snapshot.nodes.is_none() {
        gaps.note_blind_spot("You may not list nodes, so the cause for each of them is unknown.");
        return Ok(None);
    }
    let namespace_info = snapshot.namespace_info(namespace);
    let mut not_checked: Vec<_> = scheduling.wider_constraints().map(|constraint| constraint.to_string()).collect();
    if !spec.has_default_scheduler() {
        not_checked.push(format!("the rules of {}", &*spec.scheduler_name));
    }
    let usage = match Usage::read(reader, None, &namespace_info.policy, gaps).await.unless_forbidden()? {
        Some(usage) => usage,
        None => {
            gaps.note_imprecision(
                "You may not list the pods of all namespaces, so only this one's count as using nodes.",
            );
            not_checked.push("the room that other namespaces' pods take".into());
            Usage::read(reader, Some(namespace), &namespace_info.policy, gaps)
                .await
                .unless_forbidden()?
                .unwrap_or_default()
        }
    };

    let mut claimed = BTreeMap::new();
    if snapshot.all_nodes().any(|node| fit.needs().any(|name| node.dra_driver_of(name).is_some())) {
        match claimed_devices(reader, snapshot).await.unless_forbidden()? {
            Some(all) => claimed = all,
            None => not_checked.push("the devices that claims hold".into()),
        }
    }

    let mut groups: BTreeMap<_, Vec<&Node>> = BTreeMap::new();
    for node in snapshot.all_nodes() {
        let mut used = usage.of(node.name()).used.clone();
        // Where DRA serves a resource, every claim on its driver takes from it, whatever the claim's pod requests.
        for name in fit.needs() {
            let held = node.dra_driver_of(name).and_then(|driver| claimed.get(node.name())?.get(driver));
            used.extend(held.map(|held| (name.to_owned(), *held)));
        }
        let obstacles = fit.obstacles(node, &used);
        groups.entry(essential(obstacles, &namespace_info.policy)).or_default().push(node);
    }
    // The scheduler knows nothing of handlers.
    let is_schedulable = groups.keys().any(|all| all.iter().all(|one| matches!(one, Obstacle::MissingHandler(_))));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(obstacles, _)| (obstacles.iter().any(Obstacle::is_wrong_kind_of_node), obstacles.len()));
    let groups = groups.into_iter().map(|(obstacles, nodes)| NodeGroup {
        nodes: nodes.iter().map(|node| node.name().to_owned()).collect(),
        causes: obstacles.iter().map(|obstacle| wording::of_obstacle(obstacle, fit, namespace_info)).collect(),
        holders: holders(&obstacles, &nodes, &usage),
    });
    let fits = Some(is_schedulable).filter(|fits| !fits || not_checked.is_empty());
    Ok(Some(Placement { fits, groups: groups.collect(), not_checked }))
}

/// Keeps the obstacles that are worth fixing. On a node without the GPU that the pod needs, no other is.
fn essential<'a>(obstacles: Vec<Obstacle<'a>>, policy: &Policy) -> Vec<Obstacle<'a>> {
    let lacks_gpu = |obstacle: &&Obstacle| match obstacle {
        Obstacle::NotAdvertised { resource, .. } => is_gpu_resource(resource, policy),
        other => **other == Obstacle::NoGpu,
    };
    obstacles.iter().find(lacks_gpu).cloned().map_or(obstacles, |obstacle| vec![obstacle])
}

fn holders(obstacles: &[Obstacle], nodes: &[&Node], usage: &Usage) -> Vec<GpuHolder> {
    let is_awaited = |holder: &&GpuHolder| {
        obstacles
            .iter()
            .any(|obstacle| matches!(obstacle, Obstacle::InUse { resource, .. } if *resource == holder.resource))
    };
    let all = nodes.iter().flat_map(|node| &usage.of(node.name()).holders);
    let mut holders: Vec<_> = all.filter(is_awaited).cloned().collect();
    holders.sort_by_key(|holder| Reverse(holder.count));
    holders
}
