//! The words for each thing that keeps a pod from running, and for its fix.

use std::collections::BTreeSet;

use super::cause::{Cause, CauseId};
use crate::diagnose::fit::{Obstacle, PodFit};
use crate::diagnose::inventory;
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::scheduling::Scheduling;
use crate::diagnose::snapshot::{ClusterSnapshot, NamespaceInfo};
use crate::diagnose::taints::{TaintPurpose, toleration_for};
use crate::gpu::is_extended;
use crate::k8s::{PodSpec, Taint, spell};
use crate::policy::Policy;
use crate::text::{Quoted, listed};

const EDIT: &str = "Correct the pod's spec, or label the nodes. See: kubectl get nodes --show-labels";

/// The cause, if scheduling gates hold the pod back.
pub fn gates(scheduling: &Scheduling) -> Option<Cause> {
    let gates = &scheduling.spec.scheduling_gates;
    (!gates.is_empty()).then(|| {
        let names = listed(gates.iter().map(|gate| Quoted(&gate.name)), 3);
        Cause::new(
            CauseId::SchedulingGate,
            format!("The scheduler does not look at the pod while it has the scheduling gate {names}."),
            "Ask whatever set the gate, such as a queue, why it has not lifted it.",
        )
    })
}

/// The cause, if the pod names a RuntimeClass that does not exist.
pub fn missing_class(snapshot: &ClusterSnapshot, spec: &PodSpec) -> Option<Cause> {
    snapshot.lacks_runtime_class(&spec.runtime_class_name).then(|| {
        Cause::new(
            CauseId::MissingRuntimeClass,
            format!(
                "The RuntimeClass {} does not exist, so no pod that names it can start.",
                Quoted(&spec.runtime_class_name)
            ),
            "Create that RuntimeClass, or remove runtimeClassName if the nodes need none.",
        )
    })
}

/// The causes for the resources that the pod needs and that no node has at all.
pub fn unadvertised<'a>(
    snapshot: &ClusterSnapshot,
    needs: impl Iterator<Item = &'a str>,
    policy: &Policy,
) -> Vec<Cause> {
    let missing = needs.filter(|name| snapshot.nodes.is_some() && !snapshot.all_nodes().any(|node| node.offers(name)));
    let problems = missing.filter(|name| is_extended(name)).map(|name| {
        let offered: BTreeSet<_> =
            snapshot.all_nodes().flat_map(|node| inventory::gpus(node, policy)).map(|(name, _)| name).collect();
        let fix = match listed(offered, 5).as_str() {
            "" => "Add a node that has it, or repair the device plugin. Run: gpuveil doctor".into(),
            offered => format!("Check the spelling, or add a node that has it. The nodes' GPUs are {offered}."),
        };
        Cause::new(CauseId::NoSuchResource, format!("No node advertises {}.", Quoted(name)), fix)
    });
    problems.collect()
}

/// The cause for one obstacle, in words that read after the names of the nodes. An obstacle that is no mistake has no
/// fix.
pub fn of_obstacle(obstacle: &Obstacle, fit: &PodFit, namespace_info: &NamespaceInfo) -> Cause {
    match *obstacle {
        Obstacle::InUse { resource: "pods", .. } => {
            Cause::new(CauseId::InUse, "There is no room for one more pod.", "Wait for a pod to end, or add a node.")
        }
        Obstacle::InUse { resource, needed } => Cause::new(
            CauseId::InUse,
            format!(
                "The pod needs {} of {resource}, and other pods leave less than that free.",
                spell(resource, needed)
            ),
            "Wait for other pods to end, stop some, or add a node.",
        ),
        Obstacle::Taint { taint, ref near_miss } => untolerated(taint, near_miss.as_deref(), fit, namespace_info),
        Obstacle::PassingTaint(taint) => Cause::new(
            CauseId::NodeNotReady,
            format!("The taint {taint} marks a node that is starting, unwell or leaving."),
            "Wait. If it lasts, see the conditions in: kubectl describe node",
        ),
        Obstacle::Cordoned => Cause::new(
            CauseId::Cordoned,
            "Scheduling is turned off by a cordon.",
            "When maintenance is over: kubectl uncordon NODE",
        ),
        Obstacle::Selector { key, wanted, found } => {
            let found =
                found.map_or("there is no such label".into(), |value| format!("the label is {}", Quoted(value)));
            Cause::new(CauseId::Selector, format!("The pod's nodeSelector wants {key}={wanted}, but {found}."), EDIT)
        }
        Obstacle::Affinity => {
            Cause::new(CauseId::Affinity, "The labels do not meet the pod's required node affinity.", EDIT)
        }
        Obstacle::MissingHandler(handler) => Cause::new(
            CauseId::MissingHandler,
            format!(
                "The node's runtime has no handler {}, so the pod's RuntimeClass cannot start there.",
                Quoted(handler)
            ),
            "Set that runtime up on the node, or give the pod another runtimeClassName.",
        ),
        Obstacle::TooSmall { resource, needed, allocatable } => Cause::new(
            CauseId::TooSmall,
            format!(
                "The pod needs {} of {resource}, and even an empty node has only {}.",
                spell(resource, needed),
                spell(resource, allocatable)
            ),
            "Request less, or add a larger node.",
        ),
        Obstacle::NotAdvertised { resource, has_idle_card: true } => Cause::new(
            CauseId::NotAdvertised,
            format!("No {resource} is advertised, though labels show an NVIDIA card."),
            "The driver or the device plugin is not working there. Run: gpuveil doctor",
        ),
        Obstacle::NotAdvertised { resource, .. } => {
            Cause::new(CauseId::NotAdvertised, format!("No {resource} is advertised."), "")
        }
        Obstacle::NoGpu => Cause::new(CauseId::NotAdvertised, "No GPU is advertised.", ""),
    }
}

fn untolerated(taint: &Taint, near_miss: Option<&str>, fit: &PodFit, namespace_info: &NamespaceInfo) -> Cause {
    let (id, cause) = match near_miss {
        Some(difference) => (
            CauseId::TolerationMismatch,
            format!("The taint is {taint}, but the pod's toleration has the {difference}."),
        ),
        None => (CauseId::Taint, format!("The pod does not tolerate the taint {taint}.")),
    };
    let own_fix = format!("Add the toleration {}.", toleration_for(taint));
    let is_listed = namespace_info.policy.lists(taint);
    let fix = match TaintPurpose::of(taint) {
        purpose if !fit.is_gpu_pod() && (is_listed || purpose == TaintPurpose::Gpu) => {
            "That keeps out pods that request no GPU. If this one needs a GPU, request it.".into()
        }
        _ if is_listed && namespace_info.mode == EffectiveMode::Enforce => {
            format!("{own_fix} Or create the pod again: gpuveil adds it to new GPU pods here.")
        }
        _ if is_listed => format!("{own_fix} In an enforcing namespace gpuveil does that for every new GPU pod."),
        TaintPurpose::ControlPlane => String::new(),
        TaintPurpose::Repair => "That takes the node out of service. Wait, or ask your cluster admin.".into(),
        TaintPurpose::Spot => format!("{own_fix} The pod may then be stopped at any time."),
        _ if !fit.is_gpu_pod() => own_fix,
        TaintPurpose::Gpu | TaintPurpose::Unknown => {
            format!(
                "{own_fix} If it is meant for all GPU pods, list it in the GpuPolicy: gpuveil doctor --suggest -n {}",
                fit.namespace()
            )
        }
    };
    Cause::new(id, cause, fix)
}
