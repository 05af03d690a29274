//! Faults of the GPU stack's DaemonSets.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::context::DoctorContext;
use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::diagnose::fit::Fit;
use crate::diagnose::owner::Workload;
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::scheduling::Amounts;
use crate::diagnose::stack::{Component, Part};
use crate::diagnose::taints::{Purpose, toleration_for};
use crate::gpu::{Facts, Input, Node};
use crate::k8s::{Pod, Taint, WorkloadKind};
use crate::policy::Policy;
use crate::rules::{Action, Finding, hide_gpus};

pub struct Agent {
    pub workload: Workload,
    pub component: Component,
    pub runtime_class: String,
    template: Value,
}

impl Agent {
    pub fn recognize(mut daemon_set: Value) -> Option<Self> {
        let template = daemon_set.pointer_mut(WorkloadKind::DaemonSet.template_pointer())?.take();
        let [namespace, name] = ["namespace", "name"].map(|field| daemon_set["metadata"][field].as_str());
        let pod = Pod::deserialize(&template).ok()?;
        let (component, runtime_class) = (Component::of(&pod.spec)?, pod.spec.runtime_class_name.to_string());
        drop(pod);
        Some(Self { workload: Workload::new(namespace?, "DaemonSet", name?), component, runtime_class, template })
    }
}

pub fn check(context: &DoctorContext, agents: &[Agent], report: &mut DoctorReport) {
    let pods: Vec<_> = agents.iter().map(|agent| Pod::deserialize(&agent.template).unwrap_or_default()).collect();
    let (snapshot, no_demand) = (context.snapshot, Amounts::new());
    let facts = snapshot.facts(Facts::NONE.answers);
    let questions: Vec<_> = pods.iter().map(|pod| Input::template(pod, WorkloadKind::DaemonSet)).collect();
    let fits: Vec<_> = questions.iter().map(|input| Fit::new(input, &no_demand, context.policy(), facts)).collect();

    for ((agent, input), fit) in agents.iter().zip(&questions).zip(&fits) {
        let mut barred: BTreeMap<&Taint, Vec<&str>> = BTreeMap::new();
        for &node in context.gpu_nodes.iter().filter(|node| is_meant_for(context, agent, fit, **node)) {
            // Two DaemonSets of one kind may share the nodes out between them by tolerations.
            let mut peers = agents.iter().zip(&fits).filter(|(peer, _)| peer.component == agent.component);
            if !peers
                .any(|(_, fit)| fit.selection(node).is_none() && barriers(fit, node, context.policy()).next().is_none())
            {
                barriers(fit, node, context.policy())
                    .for_each(|taint| barred.entry(taint).or_default().push(node.name()));
            }
        }
        report.faults.extend(barred.into_iter().map(|(taint, nodes)| {
            let cause =
                format!("The {} does not tolerate {taint}, so it cannot start on its GPU nodes.", agent.workload);
            let fix = format!("Give it the toleration {}, through its chart or operator.", toleration_for(taint));
            Fault::on_nodes(FaultId::StackNotTolerating, &nodes, &cause, fix)
        }));
        report.faults.extend(enforced(context, agent, input));
    }
}

fn is_meant_for<'a>(context: &DoctorContext, agent: &Agent, fit: &Fit<'a>, node: &'a Node) -> bool {
    let has_its_gpus = |vendor| context.policies.iter().any(|(_, policy)| node.vendors(policy).contains(&vendor));
    fit.selection(node).is_none() && agent.component.vendor.is_none_or(has_its_gpus)
}

/// A taint for repairs is meant to drive the stack away.
fn barriers<'a>(fit: &Fit, node: &'a Node, policy: &Policy) -> impl Iterator<Item = &'a Taint> {
    node.lasting_taints(policy).filter(|taint| fit.is_blocked_by(taint) && Purpose::of(taint) != Purpose::Repair)
}

fn enforced(context: &DoctorContext, agent: &Agent, input: &Input) -> Option<Fault> {
    let namespace_info = Some(context.snapshot.namespace_info(&agent.workload.namespace))
        .filter(|one| one.mode == EffectiveMode::Enforce)?;
    let verdict = context.snapshot.verdict(input, namespace_info, Facts::NONE.answers);
    let hides = |finding: &Finding| finding.rule == hide_gpus::RULE && finding.action == Action::Change;
    let effect = if !verdict.allowed() {
        "its new pods are denied"
    } else if verdict.findings.iter().any(hides) && agent.component.part != Part::NodeDiscovery {
        "the GPUs are hidden from its new pods"
    } else {
        return None;
    };
    Some(Fault::new(
        FaultId::StackEnforced,
        format!("The {} is part of the GPU stack and is in an enforcing namespace, so {effect}.", agent.workload),
        format!(
            "Add {} to the chart's excludeNamespaces, or list its containers in the policy's allowUnrequested.",
            agent.workload.namespace
        ),
    ))
}
