//! One pod: its containers, what admission did to it, and what holds it back.

use serde::Serialize;
use serde_json::Value;

use super::placement::{self, Placement};
use super::{Context, causes, condition, events, view};
use crate::diagnose::references::{Case, References};
use crate::diagnose::{Error, Problem};
use crate::engine::{self, Finding, Fit, Host, Rule, Sight};
use crate::pod::{Scheduling, StoredPod};
use crate::policy::Check;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodExplanation {
    pub name: String,
    pub phase: String,
    pub node: Option<String>,
    /// Without a node, what they will see on one with NVIDIA GPUs.
    pub containers: Vec<Sight>,
    /// The containers that will not run again.
    pub ended: Vec<String>,
    /// What its annotation says that admission did.
    pub changed: Vec<Change>,
    /// What `enforce` would say to it now.
    pub findings: Vec<Finding>,
    /// What holds it back on any node.
    pub causes: Vec<Problem>,
    /// The last word of the scheduler, or of the kubelet that cannot start it.
    pub reported: Option<String>,
    pub placement: Option<Placement>,
}

#[derive(Serialize)]
pub struct Change {
    pub rule: Rule,
    pub containers: Vec<String>,
}

pub async fn explain(context: &mut Context<'_>, object: &Value) -> Result<PodExplanation, Error> {
    let (stored, scheduling): (StoredPod, Scheduling) = (view(object)?, view(object)?);
    let (survey, pod) = (context.survey, &stored.pod);
    let tenancy = survey.tenancy(context.namespace);
    let node = Some(&*pod.spec.node_name).filter(|name| !name.is_empty());
    let machine = node.and_then(|name| survey.machine(name));
    let host = machine.map_or(if node.is_some() { Host::Unknown } else { Host::GpuNode }, Host::Known);
    let (case, mut references) = (Case::stored(pod, Some(host)), References::default());
    references.read(context.reader, survey, &[case], &mut context.gaps).await?;

    let containers = references.sights(survey, &case);
    let names = containers.iter().map(|sight| &sight.name);
    let changed = engine::recorded_changes(&pod.metadata)
        .map(|(rule, containers)| Change { rule, containers: containers.split(", ").map(str::to_owned).collect() });
    let mut explanation = PodExplanation {
        name: pod.metadata.name.to_string(),
        phase: stored.status.phase.to_string(),
        node: node.map(str::to_owned),
        ended: names.filter(|name| stored.has_ended(name)).cloned().collect(),
        containers,
        changed: changed.collect(),
        findings: references.verdict(survey, &case).findings,
        causes: Vec::new(),
        reported: object["status"]["message"].as_str().map(str::to_owned),
        placement: None,
    };
    if tenancy.is_excluded(context.namespace) {
        explanation.findings.clear();
    }
    if survey.fleet.is_none() && node.is_some() {
        context.gaps.blur("You may not list nodes, so it is not known whether this pod's node has GPUs.");
    }
    if stored.status.phase != "Pending" {
        return Ok(explanation);
    }

    let demand = engine::demand(pod, &scheduling, &tenancy.policy);
    let fit = Fit::new(&case.question, &demand, &tenancy.policy, survey.facts(references.answers(&case)));
    explanation.causes.extend(causes::gates(&scheduling));
    explanation.causes.extend(causes::missing_class(survey, &pod.spec));
    if node.is_some() {
        let obstacle = machine.and_then(|machine| fit.missing_handler(machine));
        explanation.causes.extend(obstacle.map(|obstacle| causes::of_obstacle(&obstacle, &fit, tenancy)));
        explanation.reported = events::last_warning(context, object, |reason| reason != "FailedScheduling").await?;
    } else {
        explanation.reported = condition(object, "PodScheduled")["message"].as_str().map(str::to_owned);
        explanation.causes.extend(causes::unadvertised(survey, fit.needs(), &tenancy.policy));
        explanation.placement = placement::explain(context, &fit, &pod.spec, &scheduling).await?;
        // The placement says the same, node by node.
        let is_repeated = |rule| matches!(rule, Rule::Check(Check::Unschedulable | Check::TolerationMismatch));
        explanation.findings.retain(|finding| !is_repeated(finding.rule));
    }
    Ok(explanation)
}
