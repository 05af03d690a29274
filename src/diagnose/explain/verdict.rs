//! Picks the one cause that matters most, and its fix, out of all that was found.

use super::cause::{Cause, CauseId};
use super::node_groups::{NodeGroup, Placement};
use super::pod::PodExplanation;
use super::workload::WorkloadExplanation;
use crate::diagnose::visibility::{Certainty, Visibility};
use crate::rules::Finding;
use crate::text::{Quoted, counted, listed};

/// The verdict on a workload, its pod, or both.
pub fn of(workload: Option<&WorkloadExplanation>, pod: Option<&PodExplanation>) -> Cause {
    let pod = pod.filter(|pod| workload.is_none_or(|workload| workload.pods > 0) || pod.phase == "Failed");
    workload.and_then(|workload| of_workload(workload, pod.is_some())).or_else(|| pod.map(of_pod)).unwrap_or_else(
        || Cause::new(CauseId::NoCauseFound, "No refusal was found. Its controller may not have got to it yet.", ""),
    )
}

fn of_workload(workload: &WorkloadExplanation, has_pod: bool) -> Option<Cause> {
    let refusal = || {
        let cause = format!("Its controller reports: {}", workload.reported.as_ref()?);
        Some(Cause::new(CauseId::Refused, cause, "Correct what that message names. The controller tries again."))
    };
    // An idle workload's last pods say more than its idleness does.
    let cause = || workload.causes.iter().find(|cause| !has_pod || cause.id != CauseId::NotDue).cloned();
    workload.denials.first().map(of_denial).or_else(cause).or_else(refusal)
}

fn of_denial(denial: &Finding) -> Cause {
    let (cause, fix) = denial.message.split_once(". ").unwrap_or((&denial.message, ""));
    Cause::new(CauseId::Denied, format!("gpuveil denies its pods: {cause}."), fix)
}

fn of_pod(pod: &PodExplanation) -> Cause {
    if pod.phase == "Pending" {
        return of_pending(pod);
    }
    let running = || pod.containers.iter().filter(|container| !pod.ended.contains(&container.name));
    let leaks = running().flat_map(|container| container.leaks.iter().map(move |leak| (leak, &container.name)));
    let with = |sees| running().find(|container| container.sees == sees).map(|container| Quoted(&container.name));
    if running().next().is_none() {
        let message = pod.reported.as_ref().map_or_default(|message| format!(" The kubelet says: {message}"));
        Cause::new(CauseId::Finished, format!("The pod has ended, and holds no GPU now.{message}"), "")
    } else if let Some((leak, name)) = leaks.min() {
        let verb = if leak.certainty == Certainty::Certain { "sees" } else { "may see" };
        let cause = format!("The container {} {verb} GPUs that are not its own.", Quoted(name));
        Cause::new(CauseId::Leak, cause, leak.route.fix())
    } else if let Some(name) = with(Visibility::AllocationHidden) {
        let cause = format!("The container {name} holds a GPU, and its own NVIDIA_VISIBLE_DEVICES may hide it.");
        Cause::new(CauseId::AllocationHidden, cause, "Delete that variable.")
    } else if let Some(name) = with(Visibility::Unknown) {
        let cause = format!("What the container {name} sees depends on an object that could not be read.");
        Cause::new(CauseId::NotChecked, cause, "Ask someone who may read that object to run this command.")
    } else {
        Cause::new(CauseId::NoCauseFound, "No container sees a GPU that it should not.", "")
    }
}

fn of_pending(pod: &PodExplanation) -> Cause {
    let autoscaler = pod.autoscaler.as_ref();
    // A new node can bring a resource that no node has, and cannot lift a gate.
    let mut causes = pod.causes.iter();
    if let Some(cause) = causes.find(|cause| cause.id != CauseId::NoSuchResource) {
        return cause.clone();
    } else if let Some(event) = autoscaler.filter(|event| event.is_adding_node) {
        let cause = format!("The autoscaler is adding a node for the pod. It says: {}", event.message);
        return Cause::new(
            CauseId::ScalingUp,
            cause,
            "Wait. A GPU node takes some minutes to start and to load its driver.",
        );
    }
    let found = pod.causes.first().cloned().or_else(|| of_placement(pod.placement.as_ref()?, pod.reported.is_some()));
    match (found, &pod.reported) {
        (Some(cause), _)
            if autoscaler.is_some() && matches!(cause.id, CauseId::Selector | CauseId::Affinity | CauseId::NoNodes) =>
        {
            Cause::new(
                CauseId::NotScalingUp,
                format!("{} The autoscaler adds none.", cause.cause),
                "If the autoscaler's message below names a limit or a quota, ask your cluster admin to raise it. Otherwise \
             correct the pod's nodeSelector or affinity.",
            )
        }
        (Some(cause), _) => cause,
        (None, Some(message)) if pod.node.is_some() => Cause::new(
            CauseId::Refused,
            format!("The kubelet cannot start the pod: {message}"),
            "Correct what that message names.",
        ),
        (None, _) if pod.node.is_some() => Cause::new(
            CauseId::NoCauseFound,
            "No cause was found. A pod is also Pending while its images are pulled.",
            "",
        ),
        (None, _) => Cause::new(
            CauseId::NotChecked,
            "The pod has no node, and the nodes could not be read.",
            "Ask your cluster admin for the ClusterRole gpuveil-viewer.",
        ),
    }
}

fn of_placement(placement: &Placement, was_tried: bool) -> Option<Cause> {
    let Some(nearest) = placement.groups.first() else {
        return Some(Cause::new(CauseId::NoNodes, "The cluster has no nodes.", "Add one."));
    };
    let NodeGroup { nodes, causes, .. } = nearest;
    let Some(first) = causes.first() else { return Some(of_fit(placement, nodes, was_tried)) };
    if nearest.is_excluded {
        return placement.unmet_selection.clone();
    } else if nearest.lacks_resource {
        let which = if placement.groups.iter().any(|group| group.is_excluded) { " that the pod selects" } else { "" };
        let fix = "Select nodes that have it, or add one. Run: gpuveil doctor";
        return Some(Cause::new(first.id, format!("No node{which} has what it requests. {}", first.cause), fix));
    }
    // Every obstacle on these nodes must go, unless one of them rules the nodes out.
    let lasting = causes.iter().find(|cause| cause.id == CauseId::ReservedNode);
    let mut fixes: Vec<_> = lasting.map_or(&causes[..], std::slice::from_ref).iter().map(|one| &*one.fix).collect();
    fixes.dedup();
    let text: Vec<_> = causes.iter().map(|one| &*one.cause).collect();
    let verb = if nodes.len() == 1 { "is" } else { "are" };
    let cause = format!("No node can take the pod. The nearest {verb} {}. {}", listed(nodes, 1), text.join(" "));
    Some(Cause::new(lasting.unwrap_or(first).id, cause, fixes.join(" ").trim()))
}

fn of_fit(placement: &Placement, nodes: &[String], was_tried: bool) -> Cause {
    let fits =
        format!("Taints, selectors and free resources allow the pod on {}.", counted(nodes.len() as u64, "node"));
    let see_message = if was_tried { "See the scheduler's message below." } else { "" };
    match &placement.not_checked[..] {
        [] if was_tried => Cause::new(
            CauseId::NotChecked,
            format!(
                "{fits} If it stays Pending, the cause was not checked, such as a feature that nodes must declare."
            ),
            see_message,
        ),
        [] => Cause::new(CauseId::Fits, format!("{fits} The scheduler has not placed it yet."), ""),
        rest => {
            let cause = format!("{fits} The likely cause is what was not checked: {}.", listed(rest, rest.len()));
            Cause::new(CauseId::NotChecked, cause, see_message)
        }
    }
}
