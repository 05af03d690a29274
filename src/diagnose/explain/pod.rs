//! One pod: its containers, what admission did to it, and what holds it back.

use serde::Serialize;
use serde_json::Value;

use super::cause::Cause;
use super::context::{ExplainContext, condition, view};
use super::events::AutoscalerEvent;
use super::node_groups::Placement;
use super::{events, node_groups, wording};
use crate::diagnose::command::DiagnoseError;
use crate::diagnose::fit::PodFit;
use crate::diagnose::references::{PodQuery, References};
use crate::diagnose::scheduling::Scheduling;
use crate::diagnose::stored_pod::StoredPod;
use crate::diagnose::visibility::{ContainerVisibility, PodLocation};
use crate::gpu::{DEVICE_CLASS_PREFIX, class_vendor};
use crate::rules::{Finding, Rule, recorded_changes, toleration_mismatch, unschedulable};

/// What `explain` says about one pod.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodExplanation {
    pub name: String,
    pub phase: String,
    pub node: Option<String>,
    /// What each container holds and sees. For a pod without a node, this is what they will see on one with NVIDIA
    /// GPUs.
    pub containers: Vec<ContainerVisibility>,
    /// The containers that will not run again.
    pub ended: Vec<String>,
    /// What admission did, according to the pod's annotation.
    pub changed: Vec<RecordedChange>,
    /// What `enforce` would say to the pod now.
    pub findings: Vec<Finding>,
    /// What holds the pod back on any node.
    pub causes: Vec<Cause>,
    /// The last message of the scheduler, or of the kubelet that cannot start the pod.
    pub reported: Option<String>,
    pub placement: Option<Placement>,
    pub autoscaler: Option<AutoscalerEvent>,
}

/// One mutation that a pod's annotation records.
#[derive(Serialize)]
pub struct RecordedChange {
    pub rule: Rule,
    pub containers: Vec<String>,
}

/// Explains one stored pod.
pub async fn explain(context: &mut ExplainContext<'_>, object: &Value) -> Result<PodExplanation, DiagnoseError> {
    let (stored, scheduling): (StoredPod, Scheduling) = (view(object)?, view(object)?);
    let (snapshot, pod) = (context.snapshot, &stored.pod);
    let namespace_info = snapshot.namespace_info(context.namespace);
    let node_name = Some(&*pod.spec.node_name).filter(|name| !name.is_empty());
    let node = node_name.and_then(|name| snapshot.node(name));
    let location = match (node, node_name) {
        (Some(node), _) => PodLocation::Known(node),
        (None, Some(_)) => PodLocation::Unknown,
        (None, None) => PodLocation::GpuNode,
    };
    let (query, mut references) = (PodQuery::stored(pod, Some(location)), References::default());
    references.read(context.reader, snapshot, &[query], &mut context.gaps).await?;

    let containers = references.container_visibility(snapshot, &query);
    let names = containers.iter().map(|visibility| &visibility.name);
    let changed = recorded_changes(&pod.metadata).map(|(rule, containers)| RecordedChange {
        rule,
        containers: containers.split(", ").map(str::to_owned).collect(),
    });
    let mut explanation = PodExplanation {
        name: pod.metadata.name.to_string(),
        phase: stored.status.phase.to_string(),
        node: node_name.map(str::to_owned),
        ended: names.filter(|name| stored.has_ended(name)).cloned().collect(),
        containers,
        changed: changed.collect(),
        findings: references.findings(snapshot, &query),
        causes: Vec::new(),
        reported: object["status"]["message"].as_str().map(str::to_owned),
        placement: None,
        autoscaler: None,
    };
    if namespace_info.is_excluded(context.namespace) {
        explanation.findings.clear();
    }
    if snapshot.nodes.is_none() && node_name.is_some() {
        context.gaps.note_imprecision("You may not list nodes, so it is not known whether this pod's node has GPUs.");
    }
    if stored.status.phase != "Pending" {
        return Ok(explanation);
    }

    let (facts, uid) = (snapshot.facts(references.answers(&query)), &object["metadata"]["uid"]);
    let mut demand = scheduling.requests();
    // A claim takes from the same devices as a request for their class does.
    let claims = pod.spec.resource_claims.iter().filter_map(|reference| facts.claim(reference));
    for (class, count) in claims.flat_map(|claim| &claim.awaited_devices) {
        if class_vendor(class, &namespace_info.policy).is_some() {
            let total = demand.entry(format!("{DEVICE_CLASS_PREFIX}{class}")).or_default();
            *total = total.saturating_add(*count);
        }
    }
    let fit = PodFit::new(&query.input, &demand, &namespace_info.policy, facts);
    explanation.causes.extend(wording::gates(&scheduling));
    explanation.causes.extend(wording::missing_class(snapshot, &pod.spec));
    if node_name.is_some() {
        let obstacle = node.and_then(|node| fit.missing_handler(node));
        explanation.causes.extend(obstacle.map(|obstacle| wording::of_obstacle(&obstacle, &fit, namespace_info)));
        explanation.reported = events::last_warning(context, uid, |reason| reason != "FailedScheduling").await?;
    } else {
        explanation.reported = condition(object, "PodScheduled")["message"].as_str().map(str::to_owned);
        explanation.causes.extend(wording::unadvertised(snapshot, fit.needs(), &namespace_info.policy));
        explanation.placement = node_groups::explain(context, &fit, &pod.spec, &scheduling).await?;
        explanation.autoscaler = events::autoscaler(context, uid).await?;
        // These findings are left out, because the placement says the same, node by node.
        let is_repeated = |rule| [unschedulable::CHECK.rule, toleration_mismatch::CHECK.rule].contains(&rule);
        explanation.findings.retain(|finding| !is_repeated(finding.rule));
    }
    Ok(explanation)
}
