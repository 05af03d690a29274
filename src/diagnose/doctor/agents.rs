//! Faults of the GPU stack's DaemonSets.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Patient, Report};
use crate::diagnose::stack::{Component, Part};
use crate::diagnose::taints::{Purpose, toleration_for};
use crate::diagnose::{Problem, Standing, Workload};
use crate::engine::{Action, Amounts, Facts, Finding, Fit, Machine, Question, Rule};
use crate::pod::{Pod, Taint};
use crate::policy::Policy;

pub struct Agent {
    pub workload: Workload,
    pub component: Component,
    pub runtime_class: String,
    template: Value,
}

impl Agent {
    pub fn recognize(mut daemon_set: Value) -> Option<Self> {
        let template = daemon_set.pointer_mut("/spec/template")?.take();
        let [namespace, name] = ["namespace", "name"].map(|field| daemon_set["metadata"][field].as_str());
        let pod = Pod::deserialize(&template).ok()?;
        let (component, runtime_class) = (Component::of(&pod.spec)?, pod.spec.runtime_class_name.to_string());
        drop(pod);
        Some(Self { workload: Workload::new(namespace?, "DaemonSet", name?), component, runtime_class, template })
    }
}

pub fn check(patient: &Patient, agents: &[Agent], report: &mut Report) {
    let pods: Vec<_> = agents.iter().map(|agent| Pod::deserialize(&agent.template).unwrap_or_default()).collect();
    let (survey, no_demand) = (patient.survey, Amounts::new());
    let facts = survey.facts(Facts::NONE.answers);
    let questions: Vec<_> = pods.iter().map(|pod| Question::template(pod, "DaemonSet")).collect();
    let fits: Vec<_> =
        questions.iter().map(|question| Fit::new(question, &no_demand, patient.policy(), facts)).collect();

    for ((agent, question), fit) in agents.iter().zip(&questions).zip(&fits) {
        let mut barred: BTreeMap<&Taint, Vec<&str>> = BTreeMap::new();
        for &machine in patient.gpu_nodes.iter().filter(|machine| is_meant_for(patient, agent, fit, **machine)) {
            // Two DaemonSets of one kind may share the nodes out between them by tolerations.
            let mut peers = agents.iter().zip(&fits).filter(|(peer, _)| peer.component == agent.component);
            if !peers.any(|(_, fit)| {
                fit.selection(machine).is_none() && barriers(fit, machine, patient.policy()).next().is_none()
            }) {
                barriers(fit, machine, patient.policy())
                    .for_each(|taint| barred.entry(taint).or_default().push(machine.name()));
            }
        }
        report.faults.extend(barred.into_iter().map(|(taint, nodes)| {
            let cause =
                format!("The {} does not tolerate {taint}, so it cannot start on its GPU nodes.", agent.workload);
            let fix = format!("Give it the toleration {}, through its chart or operator.", toleration_for(taint));
            Problem::on_nodes("stack-not-tolerating", &nodes, &cause, fix)
        }));
        report.faults.extend(enforced(patient, agent, question));
    }
}

fn is_meant_for<'a>(patient: &Patient, agent: &Agent, fit: &Fit<'a>, machine: Machine<'a>) -> bool {
    let has_its_gpus = |vendor| patient.policies.iter().any(|(_, policy)| machine.vendors(policy).contains(&vendor));
    fit.selection(machine).is_none() && agent.component.vendor.is_none_or(has_its_gpus)
}

/// A taint for repairs is meant to drive the stack away.
fn barriers<'a>(fit: &Fit, machine: Machine<'a>, policy: &Policy) -> impl Iterator<Item = &'a Taint> {
    machine.lasting_taints(policy).filter(|taint| fit.is_blocked_by(taint) && Purpose::of(taint) != Purpose::Repair)
}

fn enforced(patient: &Patient, agent: &Agent, question: &Question) -> Option<Problem> {
    let tenancy =
        Some(patient.survey.tenancy(&agent.workload.namespace)).filter(|one| one.standing == Standing::Enforce)?;
    let verdict = patient.survey.verdict(question, tenancy, Facts::NONE.answers);
    let hides = |finding: &Finding| finding.rule == Rule::HideGpus && finding.action == Action::Change;
    let effect = if !verdict.allowed() {
        "its new pods are denied"
    } else if verdict.findings.iter().any(hides) && agent.component.part != Part::NodeDiscovery {
        "the GPUs are hidden from its new pods"
    } else {
        return None;
    };
    Some(Problem::new(
        "stack-enforced",
        format!("The {} is part of the GPU stack and is in an enforcing namespace, so {effect}.", agent.workload),
        format!(
            "Add {} to the chart's excludeNamespaces, or list its containers in the policy's allowUnrequested.",
            agent.workload.namespace
        ),
    ))
}
