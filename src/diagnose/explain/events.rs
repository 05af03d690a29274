//! What controllers, kubelets and autoscalers have said about an object.

use k8s_openapi::api::core::v1::Event;
use serde::Serialize;
use serde_json::Value;

use super::context::ExplainContext;
use crate::diagnose::client::{Collection, ReadError, UnlessForbidden};

/// What an autoscaler last said about a pod. Only it knows the pools that have no node now.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalerEvent {
    pub is_adding_node: bool,
    pub message: String,
}

/// Returns the message of the newest warning about the object with this uid whose reason is wanted.
pub async fn last_warning(
    context: &mut ExplainContext<'_>,
    uid: &Value,
    is_wanted: fn(&str) -> bool,
) -> Result<Option<String>, ReadError> {
    let is_wanted = |event: &Event| event.type_.as_deref() == Some("Warning") && is_wanted(reason(event));
    let Some(event) = newest(context, uid, is_wanted).await.unless_forbidden()? else {
        context.gaps.note_blind_spot("You may not list events, so what controllers and kubelets report is missing.");
        return Ok(None);
    };
    Ok(event.and_then(|event| event.message))
}

/// Returns the newest event of Cluster Autoscaler or Karpenter about the pod with this uid.
pub async fn autoscaler(context: &mut ExplainContext<'_>, uid: &Value) -> Result<Option<AutoscalerEvent>, ReadError> {
    let Some(event) = newest(context, uid, |event| is_adding_node(event).is_some()).await.unless_forbidden()? else {
        context.gaps.note_imprecision("You may not list events, so it is not known whether an autoscaler adds a node.");
        return Ok(None);
    };
    Ok(event
        .and_then(|event| Some(AutoscalerEvent { is_adding_node: is_adding_node(&event)?, message: event.message? })))
}

/// Whether an autoscaler's event announces a node. `None` is an event from something else.
fn is_adding_node(event: &Event) -> Option<bool> {
    let source = event.source.as_ref().and_then(|source| source.component.as_deref());
    let is_karpenter =
        matches!(source.or(event.reporting_component.as_deref()), Some("karpenter" | "eks-auto-mode/compute"));
    match reason(event) {
        "TriggeredScaleUp" => Some(true),
        "NotTriggerScaleUp" | "FailedScaleUp" => Some(false),
        "Nominated" if is_karpenter => Some(true),
        "FailedScheduling" if is_karpenter => Some(false),
        _ => None,
    }
}

fn reason(event: &Event) -> &str {
    event.reason.as_deref().unwrap_or_default()
}

async fn newest(
    context: &ExplainContext<'_>,
    uid: &Value,
    is_wanted: impl Fn(&Event) -> bool,
) -> Result<Option<Event>, ReadError> {
    let Some(uid) = uid.as_str() else { return Ok(None) };
    let kind = Collection::of::<Event>(Some(context.namespace)).with_fields(format!("involvedObject.uid={uid}"));
    let time = |event: &Event| {
        let repeated = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
        event.last_timestamp.as_ref().map(|time| time.0).or(repeated.or(event.event_time.as_ref()).map(|time| time.0))
    };
    Ok(context.reader.all::<Event>(&kind).await?.into_iter().filter(is_wanted).max_by_key(time))
}
