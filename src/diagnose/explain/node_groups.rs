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
    /// The cause, if the pod's selector or affinity rules out every node.
    #[serde(skip)]
    pub unmet_selection: Option<Cause>,
}

/// The nodes that have the same obstacles for a pod.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeGroup {
    pub nodes: Vec<String>,
    /// Whether the pod's own selector or affinity rules these nodes out.
    pub is_excluded: bool,
    /// Whether these nodes are not of the kind that has what the pod requests.
    #[serde(skip)]
    pub lacks_resource: bool,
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
    groups.sort_by_key(|(obstacles, _)| distance(obstacles, fit));
    let is_excluded = |obstacles: &[Obstacle]| obstacles.iter().any(Obstacle::is_exclusion);
    let excludes_all = groups.first().is_some_and(|(obstacles, _)| is_excluded(obstacles));
    let unmet_selection = excludes_all.then(|| wording::unmet_selection(snapshot, fit));
    let groups = groups.into_iter().map(|(obstacles, nodes)| NodeGroup {
        nodes: nodes.iter().map(|node| node.name().to_owned()).collect(),
        is_excluded: is_excluded(&obstacles),
        lacks_resource: obstacles.iter().any(Obstacle::is_wrong_kind_of_node),
        causes: obstacles.iter().map(|obstacle| wording::of_obstacle(obstacle, fit, namespace_info)).collect(),
        holders: holders(&obstacles, &nodes, &usage),
    });
    let fits = Some(is_schedulable).filter(|fits| !fits || not_checked.is_empty());
    Ok(Some(Placement { fits, groups: groups.collect(), not_checked, unmet_selection }))
}

/// Keeps the obstacles that are worth fixing. No other is on a node that the pod excludes, that lacks its GPU, or that
/// is too small for it.
fn essential<'a>(mut obstacles: Vec<Obstacle<'a>>, policy: &Policy) -> Vec<Obstacle<'a>> {
    let lacks_gpu = |obstacle: &&Obstacle| match obstacle {
        Obstacle::NotAdvertised { resource, .. } => is_gpu_resource(resource, policy),
        other => **other == Obstacle::NoGpu,
    };
    let exclusion = obstacles.iter().find(|obstacle| obstacle.is_exclusion());
    if let Some(decisive) = exclusion.or_else(|| obstacles.iter().find(lacks_gpu)) {
        return vec![decisive.clone()];
    }
    let is_too_small = |obstacle: &Obstacle| matches!(obstacle, Obstacle::TooSmall { .. });
    if obstacles.iter().any(is_too_small) {
        obstacles.retain(is_too_small);
    }
    obstacles
}

/// How far nodes with these obstacles are from taking the pod. Of those that are too small, the largest are nearest.
fn distance(obstacles: &[Obstacle], fit: &PodFit) -> (u8, usize, u64) {
    let rank = |obstacle: &Obstacle| match obstacle {
        _ if obstacle.is_exclusion() => 4,
        _ if obstacle.is_wrong_kind_of_node() => 3,
        Obstacle::Taint { taint, .. } if fit.is_reserved_for_others(taint) => 2,
        Obstacle::TooSmall { .. } => 1,
        _ => 0,
    };
    let shortfall = obstacles.iter().find_map(|obstacle| match obstacle {
        Obstacle::TooSmall { needed, allocatable, .. } => Some(needed - allocatable),
        _ => None,
    });
    (obstacles.iter().map(rank).max().unwrap_or(0), obstacles.len(), shortfall.unwrap_or(0))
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
