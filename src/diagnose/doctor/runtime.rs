//! Faults of RuntimeClasses. Many sound clusters have none: where GPUs arrive through CDI, or NVIDIA's
//! runtime is the default, a class is of no use.

use std::collections::BTreeSet;

use super::agents::Agent;
use super::{Patient, Report};
use crate::diagnose::Problem;
use crate::diagnose::stack::Part;
use crate::engine::{self, Machine};
use crate::policy::{Policy, Vendor};
use crate::text::{Quoted, listed};

pub fn check(patient: &Patient, agents: &[Agent], report: &mut Report) {
    let survey = patient.survey;
    let of_policies = patient.policies.iter().map(|(_, policy)| policy.runtime_class_name.as_str());
    let classes: BTreeSet<_> = of_policies.clone().chain(agents.iter().map(|agent| &*agent.runtime_class)).collect();
    for name in classes.into_iter().filter(|name| survey.lacks_runtime_class(name)) {
        let of_agents = agents.iter().filter(|agent| agent.runtime_class == name);
        let agents_naming_it: Vec<_> = of_agents.map(|agent| &agent.workload).collect();
        let consequence = if !agents_naming_it.is_empty() {
            format!("the {} cannot make pods", listed(agents_naming_it, 2))
        } else if name != Policy::default().runtime_class_name || is_class_needed(patient, agents) {
            "GPU pods get no runtime class, and may start without their driver".to_owned()
        } else {
            report.notes.extend(nvidia_nodes(patient).next().map(|_| {
                format!(
                    "There is no RuntimeClass {}. Nodes that use CDI, or NVIDIA's runtime by default, need none.",
                    Quoted(name)
                )
            }));
            continue;
        };
        report.faults.push(Problem::new(
            "missing-runtime-class",
            format!("The RuntimeClass {} does not exist, so {consequence}.", Quoted(name)),
            "Create it, with NVIDIA's handler. If your nodes need none, set runtimeClassName to \"\" where it is named.",
        ));
    }

    for name in of_policies.collect::<BTreeSet<_>>() {
        let nodes = nodes_without_handler(patient, name);
        if !nodes.is_empty() {
            report.faults.push(Problem::on_nodes(
                "missing-handler",
                &nodes,
                &format!(
                    "The policy gives GPU pods the RuntimeClass {}, whose handler the node's runtime lacks.",
                    Quoted(name)
                ),
                "Set up NVIDIA's container toolkit there, or apply the policy from: gpuveil doctor --suggest",
            ));
        }
    }
}

/// Those that hand out NVIDIA GPUs through a device plugin.
pub fn nvidia_nodes<'a>(patient: &Patient<'a>) -> impl Iterator<Item = Machine<'a>> {
    let is_nvidia = |machine: &Machine| machine.vendors(patient.policy()).contains(&Vendor::Nvidia);
    patient
        .gpu_nodes
        .iter()
        .copied()
        .filter(is_nvidia)
        .filter(|machine| machine.dra_gpus(patient.policy()).next().is_none())
}

pub fn nodes_without_handler<'a>(patient: &Patient<'a>, class: &str) -> Vec<&'a str> {
    let Some(class) = patient.survey.runtime_classes.as_ref().and_then(|all| all.get(class)) else { return Vec::new() };
    let is_selected =
        |machine: &Machine| class.node_selector.iter().all(|(key, value)| machine.label(key) == Some(value));
    nvidia_nodes(patient)
        .filter(is_selected)
        .filter(|machine| machine.lacks_handler(&class.handler))
        .map(Machine::name)
        .collect()
}

pub fn has_nvidia_handler(machine: Machine) -> bool {
    machine.state.handlers.iter().any(|handler| engine::is_nvidia_handler(handler))
}

/// A device plugin needs the driver as any GPU pod does. If it does without a class, so can they.
fn is_class_needed(patient: &Patient, agents: &[Agent]) -> bool {
    let does_without = |agent: &Agent| {
        (agent.component.part, agent.component.vendor) == (Part::DevicePlugin, Some(Vendor::Nvidia))
            && agent.runtime_class.is_empty()
    };
    let offers_gpus = |machine: Machine| machine.gpus(patient.policy()).next().is_some();
    nvidia_nodes(patient).any(has_nvidia_handler)
        && !(agents.iter().any(does_without) && nvidia_nodes(patient).any(offers_gpus))
}
