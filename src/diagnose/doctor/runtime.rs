//! The faults of RuntimeClasses. Many sound clusters have no class, because one is of no use where GPUs arrive through
//! CDI, or where NVIDIA's runtime is the default.

use std::collections::BTreeSet;

use super::context::DoctorContext;
use super::daemon_sets::StackDaemonSet;
use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::diagnose::inventory;
use crate::gpu::{Facts, Node, is_nvidia_handler, placement};
use crate::policy::{Policy, Vendor};
use crate::text::{Quoted, listed};

/// Reports a runtime class that is missing, or that GPU nodes cannot run.
pub fn check(context: &DoctorContext, stack: &[StackDaemonSet], report: &mut DoctorReport) {
    let snapshot = context.snapshot;
    let of_policies = context.policies.iter().map(|(_, policy)| policy.runtime_class_name.as_str());
    let classes: BTreeSet<_> =
        of_policies.clone().chain(stack.iter().map(|daemon_set| &*daemon_set.runtime_class)).collect();
    for name in classes.into_iter().filter(|name| snapshot.lacks_runtime_class(name)) {
        let of_agents = stack.iter().filter(|daemon_set| daemon_set.runtime_class == name);
        let agents_naming_it: Vec<_> = of_agents.map(|daemon_set| &daemon_set.workload).collect();
        let consequence = if !agents_naming_it.is_empty() {
            format!("the {} cannot make pods", listed(agents_naming_it, 2))
        } else if name != Policy::default().runtime_class_name || is_class_needed(context, stack) {
            "GPU pods get no runtime class, and may start without their driver".to_owned()
        } else {
            report.notes.extend(nvidia_nodes(context).next().map(|_| {
                format!(
                    "There is no RuntimeClass {}. Nodes that use CDI, or NVIDIA's runtime by default, need none.",
                    Quoted(name)
                )
            }));
            continue;
        };
        report.faults.push(Fault::new(
            FaultId::MissingRuntimeClass,
            format!("The RuntimeClass {} does not exist, so {consequence}.", Quoted(name)),
            "Create it, with NVIDIA's handler. If your nodes need none, set runtimeClassName to \"\" where it is named.",
        ));
    }

    for name in of_policies.collect::<BTreeSet<_>>() {
        if let Some(proven) = other_class_of_device_plugin(context, stack, name) {
            report.notes.push(format!(
                "The device plugin runs under the RuntimeClass {}, and the policy names {}, which may not work. To \
                 test it: gpuveil doctor --probe IMAGE. To change it: {}",
                Quoted(proven),
                Quoted(name),
                context.suggest_command()
            ));
        }
        let nodes = nodes_without_handler(context, name);
        let facts = snapshot.facts(Facts::NONE.answers);
        if facts
            .runtime_class(name)
            .is_some_and(|class| placement::no_gpu_node_has_handler(facts.nodes, class, context.policy()))
        {
            report.notes.push(format!(
                "No GPU node has the handler of the RuntimeClass {}, so GPU pods get no runtime class. Nodes that use \
                 CDI or NRI need none.",
                Quoted(name)
            ));
        } else if !nodes.is_empty() {
            report.faults.push(Fault::on_nodes(
                FaultId::MissingHandler,
                &nodes,
                &format!(
                    "The policy gives GPU pods the RuntimeClass {}, whose handler the node's runtime lacks.",
                    Quoted(name)
                ),
                format!(
                    "Set up NVIDIA's container toolkit there, or apply the policy from: {}",
                    context.suggest_command()
                ),
            ));
        }
    }
}

/// Whether the class exists, and every NVIDIA node that it selects has its handler.
pub fn can_start_pods(context: &DoctorContext, class: &str) -> bool {
    context.snapshot.runtime_classes.as_ref().is_some_and(|all| all.contains_key(class))
        && nodes_without_handler(context, class).is_empty()
}

/// The class that the device plugin runs under, if that is not the policy's. A class can exist with its handler and
/// still not work, and the plugin's is known to work.
pub fn other_class_of_device_plugin<'a>(
    context: &DoctorContext,
    stack: &'a [StackDaemonSet],
    policy_class: &str,
) -> Option<&'a str> {
    let plugins = stack.iter().filter(|daemon_set| daemon_set.is_nvidia_device_plugin());
    let proven: Vec<_> =
        plugins.map(|plugin| &*plugin.runtime_class).filter(|name| can_start_pods(context, name)).collect();
    if policy_class.is_empty() || proven.contains(&policy_class) { None } else { proven.first().copied() }
}

/// The nodes that hand out NVIDIA GPUs for an extended resource, whose pods get the runtime class. Those of a claim do
/// not.
pub fn nvidia_nodes<'a>(context: &DoctorContext<'a>) -> impl Iterator<Item = &'a Node> {
    let is_nvidia = |node: &&Node| node.vendors(context.policy()).contains(&Vendor::Nvidia);
    let serves_resource = |node: &&Node| {
        inventory::dra_gpus(node, context.policy()).next().is_none() || !node.shape().dra_resources.is_empty()
    };
    context.gpu_nodes.iter().copied().filter(is_nvidia).filter(serves_resource)
}

/// The names of the NVIDIA nodes that lack the handler of this class.
fn nodes_without_handler<'a>(context: &DoctorContext<'a>, class: &str) -> Vec<&'a str> {
    let Some(class) = context.snapshot.runtime_classes.as_ref().and_then(|all| all.get(class)) else {
        return Vec::new();
    };
    let selected = nvidia_nodes(context).filter(|node| placement::unmet_label(class.node_selector(), node).is_none());
    selected.filter(|node| placement::lacks_handler(node, class)).map(Node::name).collect()
}

/// Whether the node reports one of NVIDIA's handlers.
pub fn has_nvidia_handler(node: &Node) -> bool {
    node.shape().runtime_handlers.iter().any(|handler| is_nvidia_handler(handler))
}

/// Whether GPU pods need a class. A device plugin needs the driver as any GPU pod does, so if it does without a class,
/// they can too.
fn is_class_needed(context: &DoctorContext, stack: &[StackDaemonSet]) -> bool {
    let does_without = |one: &StackDaemonSet| one.is_nvidia_device_plugin() && one.runtime_class.is_empty();
    let offers_gpus = |node: &Node| inventory::gpus(node, context.policy()).next().is_some();
    nvidia_nodes(context).any(has_nvidia_handler)
        && !(stack.iter().any(does_without) && nvidia_nodes(context).any(offers_gpus))
}
