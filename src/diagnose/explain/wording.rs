//! The words for each thing that keeps a pod from running, and for its fix.

use std::collections::BTreeSet;

use super::cause::{Cause, CauseId};
use crate::diagnose::fit::{Obstacle, PodFit};
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::scheduling::Scheduling;
use crate::diagnose::snapshot::{ClusterSnapshot, NamespaceInfo};
use crate::diagnose::taints::{TaintPurpose, toleration_for};
use crate::gpu::{DEVICE_CLASS_PREFIX, is_extended, is_gpu_resource};
use crate::k8s::{PodSpec, Taint, spell};
use crate::policy::Policy;
use crate::text::{Quoted, counted, listed};

const EDIT: &str = "Compare the pod's nodeSelector and affinity with: kubectl get nodes --show-labels";
const IF_AT_ZERO: &str = "If its pool is scaled to zero, ask your cluster admin why no autoscaler has answered.";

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
        let offered = snapshot.all_nodes().flat_map(|node| node.offered_resources());
        let offered: BTreeSet<_> = offered.filter(|name| is_gpu_resource(name, policy)).collect();
        let fix = match listed(offered, 5).as_str() {
            "" => "Add a node that has it, or repair the device plugin. Run: gpuveil doctor".into(),
            offered => format!("Check the spelling, or add a node that has it. The nodes' GPUs are {offered}."),
        };
        Cause::new(CauseId::NoSuchResource, format!("No node advertises {}.", Quoted(name)), fix)
    });
    problems.collect()
}

/// The cause, for a pod whose selector or affinity rules out every node.
pub fn unmet_selection(snapshot: &ClusterSnapshot, fit: &PodFit) -> Cause {
    let is_unmet = |(key, value): &(&str, &str)| !snapshot.all_nodes().any(|node| node.label(key) == Some(value));
    let Some((key, wanted)) = fit.node_selector().find(is_unmet) else {
        let cause = "No node meets all of the pod's nodeSelector and required affinity.";
        return Cause::new(CauseId::Affinity, cause, EDIT);
    };
    let mut values = Vec::from_iter(BTreeSet::from_iter(snapshot.all_nodes().filter_map(|node| node.label(key))));
    // A value that starts as the wanted one does is the likeliest to be meant.
    values
        .sort_by_key(|value| std::cmp::Reverse(value.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count()));
    let fix = match listed(values, 4).as_str() {
        "" => format!("No node has that key, so check its spelling. {IF_AT_ZERO}"),
        values => format!("Choose among the nodes' values: {values}. {IF_AT_ZERO}"),
    };
    Cause::new(CauseId::Selector, format!("The pod's nodeSelector wants {key}={wanted}, which no node has."), fix)
}

/// Spells out an amount of a resource, or of the devices of a class.
fn amount_of(resource: &str, amount: u64) -> String {
    match resource.strip_prefix(DEVICE_CLASS_PREFIX) {
        Some(class) => format!("{} of the class {class}", counted(amount, "device")),
        None => format!("{} of {resource}", spell(resource, amount)),
    }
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
            format!("The pod needs {}, and other pods leave less than that free.", amount_of(resource, needed)),
            "Wait for other pods to end, stop some, or add a node.",
        ),
        Obstacle::Taint { taint, .. } if fit.is_reserved_for_others(taint) => Cause::new(
            CauseId::ReservedNode,
            format!("The taint {taint} reserves the node, perhaps for others."),
            "Choose other nodes, or ask your cluster admin whether this pod may use these.",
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
                "The pod needs {}, and even an empty node has only {}.",
                amount_of(resource, needed),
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
        TaintPurpose::Repair => "That takes the node out of service. Wait, or ask your cluster admin.".into(),
        TaintPurpose::Spot => format!("{own_fix} The pod may then be stopped at any time."),
        TaintPurpose::Gpu => format!("{own_fix} A cluster admin can list that taint in the GpuPolicy instead."),
        TaintPurpose::ControlPlane | TaintPurpose::Unknown => own_fix,
    };
    Cause::new(id, cause, fix)
}
