//! A workload: whether it has its pods, and what stops them if not.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cause::{Cause, CauseId};
use super::context::{ExplainContext, condition, view};
use super::object::FoundObject;
use super::{events, wording};
use crate::diagnose::client::{Collection, Page};
use crate::diagnose::command::DiagnoseError;
use crate::diagnose::owner::Workload;
use crate::diagnose::owner_index::OwnerIndex;
use crate::diagnose::references::{PodQuery, References};
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::stored_pod::StoredPod;
use crate::gpu::Input;
use crate::k8s::{Pod, WorkloadKind};
use crate::rules::{Action, Finding};
use crate::text::Quoted;

/// What `explain` says about a workload.
#[derive(Serialize)]
pub struct WorkloadExplanation {
    #[serde(flatten)]
    pub workload: Workload,
    /// How many of the workload's pods have not finished.
    pub pods: u64,
    pub pending: u64,
    /// How many pods the workload wants. That is not known of a CronJob or a custom resource.
    pub wanted: Option<u64>,
    /// The denials that the workload's new pods meet in this namespace.
    pub denials: Vec<Finding>,
    pub causes: Vec<Cause>,
    /// The refusal that the workload's controller got, unless that is one of the denials.
    pub reported: Option<String>,
}

/// Explains a workload, and also returns the one of its pods that has most to tell.
pub async fn explain(
    context: &mut ExplainContext<'_>,
    FoundObject { workload, built_in, value: object }: &FoundObject,
) -> Result<(WorkloadExplanation, Option<Value>), DiagnoseError> {
    let (snapshot, namespace) = (context.snapshot, context.namespace);
    let templates: Vec<Pod> = match built_in {
        Some(kind) => vec![view(object.pointer(kind.template_pointer()).unwrap_or(&Value::Null))?],
        None => custom_templates(&object["spec"]).into_iter().filter_map(|one| Pod::deserialize(one).ok()).collect(),
    };
    let mut denials = Vec::new();
    if snapshot.namespace_info(namespace).mode == EffectiveMode::Enforce {
        let mut references = References::default();
        for template in &templates {
            let input = Input::template(template, namespace, built_in.unwrap_or(WorkloadKind::PodTemplate));
            let query = PodQuery { input, location: None };
            references.read(context.reader, snapshot, &[query], &mut context.gaps).await?;
            denials.extend(references.findings(snapshot, &query).into_iter().filter(|one| one.action == Action::Deny));
        }
    }

    let idle = idleness(*built_in, object);
    let wanted = built_in.and_then(|kind| wanted(kind, object)).map(|count| if idle.is_some() { 0 } else { count });
    let missing_class = templates.iter().find_map(|template| wording::missing_class(snapshot, &template.spec));
    let causes = idle.into_iter().chain(missing_class).collect();
    let mut this = WorkloadExplanation {
        workload: workload.clone(),
        pods: 0,
        pending: 0,
        wanted,
        denials,
        causes,
        reported: None,
    };
    // A custom resource's `selector` may mean anything.
    let pod = this.count_pods(context, built_in.and(object["spec"].get("selector"))).await?;
    if object.is_null() {
        let message =
            format!("You may not read this {}, so only the pods that name it as owner were seen.", workload.kind);
        match pod {
            Some(_) => context.gaps.note_imprecision(message),
            None => context.gaps.note_blind_spot(message),
        };
    }

    // A Deployment's ReplicaSets get the events, and the Deployment gets this condition.
    this.reported = match condition(object, "ReplicaFailure")["message"].as_str() {
        Some(message) => Some(message.to_owned()),
        None if this.pods < wanted.unwrap_or(1) => {
            // A CronJob's pods are made by its newest Job.
            let job = object["status"]["active"].as_array().and_then(|jobs| jobs.last());
            let uid = &job.unwrap_or(&object["metadata"])["uid"];
            let is_wanted = if built_in.is_some() { |reason: &str| reason == "FailedCreate" } else { |_: &str| true };
            events::last_warning(context, uid, is_wanted).await?
        }
        None => None,
    };
    this.reported.take_if(|reported| this.denials.iter().any(|denial| reported.contains(&denial.message)));
    Ok((this, pod))
}

/// The pod templates in a custom resource, which are known by their shape.
fn custom_templates(value: &Value) -> Vec<&Value> {
    match value {
        _ if value["spec"]["containers"].is_array() => vec![value],
        Value::Object(fields) => fields.values().flat_map(custom_templates).collect(),
        Value::Array(items) => items.iter().flat_map(custom_templates).collect(),
        _ => Vec::new(),
    }
}

impl WorkloadExplanation {
    async fn count_pods(
        &mut self,
        context: &mut ExplainContext<'_>,
        selector: Option<&Value>,
    ) -> Result<Option<Value>, DiagnoseError> {
        let (reader, mut owners) = (context.reader, OwnerIndex::default());
        let mut pods = Collection::of::<api::Pod>(Some(context.namespace));
        if let Some(selector) = selector {
            let selector = Selector::try_from(view::<LabelSelector>(selector)?).unwrap_or_default();
            pods = pods.with_labels(selector.to_string());
        }
        let mut chosen: Option<(u8, Value)> = None;
        let count = async |page: &Page| {
            for item in page {
                let Ok(stored) = serde_json::from_str::<StoredPod>(item.get()) else { continue };
                let metadata = &stored.pod.metadata;
                let Workload { kind, name, .. } = &self.workload;
                let is_own =
                    metadata.owner_references.iter().any(|owner| *owner.kind == **kind && *owner.name == **name)
                        || match selector {
                            Some(_) => Workload::of(metadata) == self.workload,
                            None => owners.owners(reader, metadata, &mut context.gaps).await?.contains(&self.workload),
                        };
                if !is_own {
                    continue;
                }
                let is_pending = stored.status.phase == "Pending";
                self.pods += u64::from(!stored.status.has_finished());
                self.pending += u64::from(is_pending);
                let interest =
                    [!stored.status.has_finished(), is_pending, is_pending && stored.occupied_node().is_none()];
                let interest = interest.map(u8::from).iter().sum();
                if chosen.as_ref().is_none_or(|(most, _)| interest > *most) {
                    chosen = serde_json::from_str(item.get()).ok().map(|pod| (interest, pod));
                }
            }
            Ok(())
        };
        reader.pages(&pods, count).await?;
        Ok(chosen.map(|(_, pod)| pod))
    }
}

fn wanted(kind: WorkloadKind, object: &Value) -> Option<u64> {
    let number = |pointer| object.pointer(pointer).and_then(Value::as_u64);
    Some(match kind {
        WorkloadKind::CronJob => return None,
        WorkloadKind::DaemonSet => number("/status/desiredNumberScheduled").unwrap_or(0),
        WorkloadKind::Job => {
            let done = number("/status/succeeded").unwrap_or(0);
            let left = number("/spec/completions").map_or(u64::MAX, |all| all.saturating_sub(done));
            number("/spec/parallelism").unwrap_or(1).min(left)
        }
        _ => number("/spec/replicas").unwrap_or(1),
    })
}

/// The cause, if the workload wants no pods.
fn idleness(kind: Option<WorkloadKind>, object: &Value) -> Option<Cause> {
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
    } else if kind == Some(WorkloadKind::CronJob) && object["status"]["active"][0].is_null() {
        let schedule = Quoted(object["spec"]["schedule"].as_str().unwrap_or_default());
        Cause::new(CauseId::NotDue, format!("It has no Job now. Its schedule is {schedule}."), "")
    } else if wanted(kind?, object)? > 0 {
        return None;
    } else if kind == Some(WorkloadKind::DaemonSet) {
        Cause::new(
            CauseId::NoNodes,
            "No node suits its selector and tolerations.",
            "Compare them with the nodes: gpuveil doctor",
        )
    } else {
        Cause::new(CauseId::ScaledToZero, "It is scaled to zero.", "Scale it up.")
    })
}
