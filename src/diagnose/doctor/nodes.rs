//! The faults of GPU nodes: their taints, and cards that no pod can get.

use std::collections::{BTreeMap, BTreeSet};

use super::context::DoctorContext;
use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::diagnose::inventory;
use crate::diagnose::taints::TaintPurpose;
use crate::gpu::Node;
use crate::k8s::Taint;
use crate::text::{Quoted, counted, listed};

/// Reports GPU nodes that have no taint, or one that a policy does not list.
pub fn check_taints(context: &DoctorContext, report: &mut DoctorReport) {
    report.faults.extend(untainted(context));
    for found in taints_of_gpu_nodes(context) {
        let taint = found.taint;
        if context.policies.iter().any(|(_, policy)| policy.lists(taint)) {
            // Another policy lists the taint, which may be how those nodes are kept for some namespaces.
            let lacking =
                context.snapshot.namespace_infos().filter(|(_, one)| one.is_opted_in() && !one.policy.lists(taint));
            let namespaces = listed(lacking.map(|(name, _)| name), 3);
            if !namespaces.is_empty() {
                report
                    .notes
                    .push(format!("GPU pods in {namespaces} get no toleration for {taint}: their policy lacks it."));
            }
        } else if found.reserves_gpus {
            let cause =
                format!("The policy lacks the taint {taint} of GPU nodes, so GPU pods get no toleration for it.");
            let fix = format!("Apply the policy from: {}", context.suggest_command());
            report.faults.push(Fault::on_nodes(FaultId::UnlistedTaint, &found.nodes, &cause, fix));
        } else {
            report.notes.push(found.note());
        }
    }
}

/// A taint that GPU nodes have.
pub struct FoundTaint<'a> {
    pub taint: &'a Taint,
    pub nodes: Vec<&'a str>,
    /// Whether the taint is there to keep out pods without a GPU, so that every GPU pod should tolerate it.
    pub reserves_gpus: bool,
}

impl FoundTaint<'_> {
    /// The sentence that tells the user about the taint.
    pub fn note(&self) -> String {
        let nodes = counted(self.nodes.len() as u64, "GPU node");
        format!(
            "The taint {}, on {nodes}, seems to have another purpose than reserving GPUs, so it is left to each pod.",
            self.taint
        )
    }
}

/// The lasting taints of GPU nodes, each with its nodes and its likely purpose.
pub fn taints_of_gpu_nodes<'a>(context: &DoctorContext<'a>) -> Vec<FoundTaint<'a>> {
    let mut tainted: BTreeMap<&Taint, Vec<&Node>> = BTreeMap::new();
    for node in &context.gpu_nodes {
        node.lasting_taints(context.policy()).for_each(|taint| tainted.entry(taint).or_default().push(*node));
    }
    let mut values: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for taint in tainted.keys() {
        values.entry(&taint.key).or_default().insert(&taint.value);
    }
    let elsewhere: BTreeSet<_> = other_nodes(context).flat_map(|node| node.lasting_taints(context.policy())).collect();
    let found = tainted.iter().map(|(taint, nodes)| {
        let is_only_guard = |node: &&Node| {
            node.lasting_taints(context.policy())
                .all(|other| other == *taint || TaintPurpose::of(other) == TaintPurpose::Spot)
        };
        let reserves_gpus = match TaintPurpose::of(taint) {
            TaintPurpose::Gpu => true,
            // A taint that other nodes share, or that tells teams apart, is not about GPUs.
            TaintPurpose::Unknown if elsewhere.contains(taint) || values[taint.key.as_str()].len() > 1 => false,
            TaintPurpose::Unknown => nodes.len() == context.gpu_nodes.len() || nodes.iter().any(is_only_guard),
            TaintPurpose::ControlPlane | TaintPurpose::Spot | TaintPurpose::Repair => false,
        };
        FoundTaint { taint, nodes: nodes.iter().map(|node| node.name()).collect(), reserves_gpus }
    });
    found.collect()
}

fn other_nodes<'a>(context: &DoctorContext<'a>) -> impl Iterator<Item = &'a Node> {
    let gpu_nodes = BTreeSet::from_iter(context.gpu_node_names(|_| true));
    context.snapshot.all_nodes().filter(move |node| !gpu_nodes.contains(node.name()))
}

fn untainted(context: &DoctorContext) -> Option<Fault> {
    // Where every worker has GPUs, a taint would leave other pods nowhere to go.
    other_nodes(context).find(|node| {
        node.lasting_taints(context.policy()).all(|taint| TaintPurpose::of(taint) != TaintPurpose::ControlPlane)
    })?;
    let nodes = context.gpu_node_names(|node| node.lasting_taints(context.policy()).next().is_none());
    let first = context.snapshot.node(nodes.first()?)?;
    let suitable = first.suitable_taint(context.policy());
    let taint = suitable.map_or("gpu=true:NoSchedule".into(), |taint| taint.as_taint().to_string());
    Some(Fault::on_nodes(
        FaultId::UntaintedGpuNode,
        &nodes,
        "GPU nodes have no taint, so pods that would fit the nodes without a GPU can fill them.",
        format!(
            "Taint them in their node pool's settings, or each like this: kubectl taint node {} {taint}",
            first.name()
        ),
    ))
}

/// Reports nodes that have a card which no pod can get.
pub fn check_cards(context: &DoctorContext, report: &mut DoctorReport) {
    let mut idle: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in &context.gpu_nodes {
        if context.policies.iter().all(|(_, policy)| inventory::has_idle_card(node, policy)) {
            let unknown: Vec<_> = inventory::unknown_resources(node, context.policy()).collect();
            idle.entry((inventory::nvidia_card_label(node), unknown)).or_default().push(node.name());
        }
    }
    for ((label, unknown), nodes) in idle {
        let mut fix =
            "Check the driver and the device plugin there. A new node needs some minutes for them.".to_owned();
        if !unknown.is_empty() {
            let names = listed(unknown.into_iter().map(Quoted), 3);
            fix = format!("If {names} is the GPU, list it in the policy's extraResources. Otherwise: {fix}");
        }
        let cause = format!("The label {} shows an NVIDIA card, but no GPU is advertised.", label.unwrap_or_default());
        report.faults.push(Fault::on_nodes(FaultId::GpuNotAdvertised, &nodes, &cause, fix));
    }
}
