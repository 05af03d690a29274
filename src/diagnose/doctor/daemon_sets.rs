//! The faults of the GPU stack's DaemonSets.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::DaemonSet;
use serde::Deserialize;
use serde_json::Value;

use super::context::DoctorContext;
use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::diagnose::client::{ClusterReader, Collection, ReadError, UnlessForbidden};
use crate::diagnose::fit::PodFit;
use crate::diagnose::owner::Workload;
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::scheduling::Amounts;
use crate::diagnose::stack::{StackComponent, StackRole};
use crate::diagnose::taints::{TaintPurpose, toleration_for};
use crate::gpu::{Facts, Input, Node};
use crate::k8s::{Pod, Taint, WorkloadKind};
use crate::policy::{Policy, Vendor};
use crate::rules::{Action, Finding, hide_gpus};

/// A DaemonSet that runs a part of the GPU stack, such as a driver or a device plugin.
pub struct StackDaemonSet {
    pub workload: Workload,
    pub component: StackComponent,
    pub runtime_class: String,
    template: Value,
}

impl StackDaemonSet {
    /// Lists the stack's DaemonSets. `None` means that the user may not.
    pub async fn list(reader: &ClusterReader) -> Result<Option<Vec<Self>>, ReadError> {
        let mut stack = Vec::new();
        let collection = Collection::of::<DaemonSet>(None);
        let listed = reader.each(&collection, |object| stack.extend(Self::recognize(object))).await;
        Ok(listed.unless_forbidden()?.map(|()| stack))
    }

    /// Whether the DaemonSet runs NVIDIA's device plugin.
    pub fn is_nvidia_device_plugin(&self) -> bool {
        (self.component.part, self.component.vendor) == (StackRole::DevicePlugin, Some(Vendor::Nvidia))
    }

    /// Reads a DaemonSet. `None` is one that is no part of the GPU stack.
    fn recognize(mut daemon_set: Value) -> Option<Self> {
        let template = daemon_set.pointer_mut(WorkloadKind::DaemonSet.template_pointer())?.take();
        let [namespace, name] = ["namespace", "name"].map(|field| daemon_set["metadata"][field].as_str());
        let pod = Pod::deserialize(&template).ok()?;
        let (component, runtime_class) = (StackComponent::of(&pod.spec)?, pod.spec.runtime_class_name.to_string());
        drop(pod);
        Some(Self { workload: Workload::new(namespace?, "DaemonSet", name?), component, runtime_class, template })
    }
}

/// Reports the GPU nodes that a part of the stack cannot reach.
pub fn check(context: &DoctorContext, stack: &[StackDaemonSet], report: &mut DoctorReport) {
    let pods: Vec<_> =
        stack.iter().map(|daemon_set| Pod::deserialize(&daemon_set.template).unwrap_or_default()).collect();
    let (snapshot, no_demand) = (context.snapshot, Amounts::new());
    let facts = snapshot.facts(Facts::NONE.answers);
    let inputs: Vec<_> = pods
        .iter()
        .zip(stack)
        .map(|(pod, one)| Input::template(pod, &one.workload.namespace, WorkloadKind::DaemonSet))
        .collect();
    let fits: Vec<_> = inputs.iter().map(|input| PodFit::new(input, &no_demand, context.policy(), facts)).collect();

    for ((daemon_set, input), fit) in stack.iter().zip(&inputs).zip(&fits) {
        let mut barred: BTreeMap<&Taint, Vec<&str>> = BTreeMap::new();
        for &node in context.gpu_nodes.iter().filter(|node| is_meant_for(context, daemon_set, fit, node)) {
            // Two DaemonSets of one kind may share the nodes out between them by tolerations.
            let mut peers = stack.iter().zip(&fits).filter(|(peer, _)| peer.component == daemon_set.component);
            if !peers
                .any(|(_, fit)| fit.selection(node).is_none() && barriers(fit, node, context.policy()).next().is_none())
            {
                barriers(fit, node, context.policy())
                    .for_each(|taint| barred.entry(taint).or_default().push(node.name()));
            }
        }
        report.faults.extend(barred.into_iter().map(|(taint, nodes)| {
            let cause =
                format!("The {} does not tolerate {taint}, so it cannot start on its GPU nodes.", daemon_set.workload);
            let fix = format!("Give it the toleration {}, through its chart or operator.", toleration_for(taint));
            Fault::on_nodes(FaultId::StackNotTolerating, &nodes, &cause, fix)
        }));
        report.faults.extend(enforced(context, daemon_set, input));
    }
}

fn is_meant_for<'a>(context: &DoctorContext, daemon_set: &StackDaemonSet, fit: &PodFit<'a>, node: &'a Node) -> bool {
    let has_its_gpus = |vendor| context.policies.iter().any(|(_, policy)| node.vendors(policy).contains(&vendor));
    fit.selection(node).is_none() && daemon_set.component.vendor.is_none_or(has_its_gpus)
}

/// The taints that keep a DaemonSet off a node. A taint for repairs is left out, because it is meant to drive the stack
/// away.
fn barriers<'a>(fit: &PodFit, node: &'a Node, policy: &Policy) -> impl Iterator<Item = &'a Taint> {
    node.lasting_taints(policy)
        .filter(|taint| fit.is_blocked_by(taint) && TaintPurpose::of(taint) != TaintPurpose::Repair)
}

fn enforced(context: &DoctorContext, daemon_set: &StackDaemonSet, input: &Input) -> Option<Fault> {
    let namespace_info = Some(context.snapshot.namespace_info(&daemon_set.workload.namespace))
        .filter(|one| one.mode == EffectiveMode::Enforce)?;
    let verdict = context.snapshot.verdict(input, namespace_info, Facts::NONE.answers);
    let hides = |finding: &Finding| finding.rule == hide_gpus::RULE && finding.action == Action::Change;
    let effect = if !verdict.allowed() {
        "its new pods are denied"
    } else if verdict.findings.iter().any(hides) && daemon_set.component.part != StackRole::NodeDiscovery {
        "the GPUs are hidden from its new pods"
    } else {
        return None;
    };
    Some(Fault::new(
        FaultId::StackEnforced,
        format!("The {} is part of the GPU stack and is in an enforcing namespace, so {effect}.", daemon_set.workload),
        format!(
            "Add {} to the chart's excludeNamespaces, or list its containers in the policy's allowUnrequested.",
            daemon_set.workload.namespace
        ),
    ))
}
