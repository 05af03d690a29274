//! A workload: whether it has its pods, and what stops them if not.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Serialize;
use serde_json::Value;

use super::cause::{Cause, CauseId};
use super::context::{ExplainContext, condition, view};
use super::{events, wording};
use crate::diagnose::client::Collection;
use crate::diagnose::command::DiagnoseError;
use crate::diagnose::owner::Workload;
use crate::diagnose::references::{PodQuery, References};
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::stored_pod::StoredPod;
use crate::gpu::Input;
use crate::k8s::{Pod, WorkloadKind};
use crate::rules::{Action, Finding};

/// What `explain` says about a workload.
#[derive(Serialize)]
pub struct WorkloadExplanation {
    #[serde(flatten)]
    pub workload: Workload,
    /// How many of the workload's pods have not finished.
    pub pods: u64,
    pub pending: u64,
    pub wanted: u64,
    /// The denials that the workload's new pods meet in this namespace.
    pub denials: Vec<Finding>,
    pub causes: Vec<Cause>,
    /// The refusal that the workload's controller got, unless that is one of the denials.
    pub reported: Option<String>,
}

/// Explains a workload, and also returns the one of its pods that has most to tell.
pub async fn explain(
    context: &mut ExplainContext<'_>,
    kind: WorkloadKind,
    name: &str,
    object: &Value,
) -> Result<(WorkloadExplanation, Option<Value>), DiagnoseError> {
    let (snapshot, namespace) = (context.snapshot, context.namespace);
    let workload = Workload::new(namespace, kind.name(), name);
    let template: Pod = view(object.pointer(kind.template_pointer()).unwrap_or(&Value::Null))?;
    let query = PodQuery { input: Input::template(&template, namespace, kind), location: None };
    let mut denials = Vec::new();
    if snapshot.namespace_info(namespace).mode == EffectiveMode::Enforce {
        let mut references = References::default();
        references.read(context.reader, snapshot, &[query], &mut context.gaps).await?;
        denials.extend(references.findings(snapshot, &query).into_iter().filter(|one| one.action == Action::Deny));
    }

    let idle = idleness(kind, object);
    let wanted = if idle.is_some() { 0 } else { wanted(kind, object) };
    let causes = idle.into_iter().chain(wording::missing_class(snapshot, &template.spec)).collect();
    let mut this = WorkloadExplanation { workload, pods: 0, pending: 0, wanted, denials, causes, reported: None };
    let pod = this.count_pods(context, object).await?;

    // A Deployment's ReplicaSets get the events, and the Deployment gets this condition.
    this.reported = match condition(object, "ReplicaFailure")["message"].as_str() {
        Some(message) => Some(message.to_owned()),
        None if this.pods < wanted => events::last_warning(context, object, |reason| reason == "FailedCreate").await?,
        None => None,
    };
    this.reported.take_if(|reported| this.denials.iter().any(|denial| reported.contains(&denial.message)));
    Ok((this, pod))
}

impl WorkloadExplanation {
    async fn count_pods(
        &mut self,
        context: &mut ExplainContext<'_>,
        object: &Value,
    ) -> Result<Option<Value>, DiagnoseError> {
        let selector = Selector::try_from(view::<LabelSelector>(&object["spec"]["selector"])?).unwrap_or_default();
        let pods = Collection::of::<api::Pod>(Some(context.namespace)).with_labels(selector.to_string());
        let mut chosen: Option<(u8, Value)> = None;
        let count = |pod: Value| {
            let Ok(stored) = view::<StoredPod>(&pod) else { return };
            let metadata = &stored.pod.metadata;
            let is_child = metadata
                .owner_references
                .iter()
                .any(|owner| owner.kind == &*self.workload.kind && owner.name == &*self.workload.name);
            if !is_child && Workload::of(metadata) != self.workload {
                return;
            }
            let is_pending = stored.status.phase == "Pending";
            self.pods += u64::from(!stored.status.has_finished());
            self.pending += u64::from(is_pending);
            let interest = [!stored.status.has_finished(), is_pending, is_pending && stored.occupied_node().is_none()];
            let interest = interest.map(u8::from).iter().sum();
            if chosen.as_ref().is_none_or(|(most, _)| interest > *most) {
                chosen = Some((interest, pod));
            }
        };
        context.reader.each(&pods, count).await?;
        Ok(chosen.map(|(_, pod)| pod))
    }
}

fn wanted(kind: WorkloadKind, object: &Value) -> u64 {
    let number = |pointer| object.pointer(pointer).and_then(Value::as_u64);
    match kind {
        WorkloadKind::DaemonSet => number("/status/desiredNumberScheduled").unwrap_or(0),
        WorkloadKind::Job => {
            let done = number("/status/succeeded").unwrap_or(0);
            let left = number("/spec/completions").map_or(u64::MAX, |all| all.saturating_sub(done));
            number("/spec/parallelism").unwrap_or(1).min(left)
        }
        _ => number("/spec/replicas").unwrap_or(1),
    }
}

/// The cause, if the workload wants no pods.
fn idleness(kind: WorkloadKind, object: &Value) -> Option<Cause> {
    let is = |name| condition(object, name)["status"] == "True";
    Some(if is("Complete") {
        Cause::new(CauseId::Finished, "It has completed.", "")
    } else if is("Failed") {
        let reason = condition(object, "Failed")["message"].as_str().unwrap_or_default();
        Cause::new(CauseId::Finished, format!("It has failed: {reason}"), "Create it again.")
    } else if object["spec"]["suspend"] == true {
        Cause::new(
            CauseId::Suspended,
            "It is suspended.",
            "Set spec.suspend to false, unless a queue such as Kueue will.",
        )
    } else if wanted(kind, object) > 0 {
        return None;
    } else if kind == WorkloadKind::DaemonSet {
        Cause::new(
            CauseId::NoNodes,
            "No node suits its selector and tolerations.",
            "Compare them with the nodes: gpuveil doctor",
        )
    } else {
        Cause::new(CauseId::ScaledToZero, "It is scaled to zero.", "Scale it up.")
    })
}
