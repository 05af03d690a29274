//! What controllers and kubelets have said about an object.

use k8s_openapi::api::core::v1::Event;
use serde_json::Value;

use super::context::ExplainContext;
use crate::diagnose::client::{Collection, ReadError, UnlessForbidden};

/// Returns the message of the object's newest warning whose reason is wanted.
pub async fn last_warning(
    context: &mut ExplainContext<'_>,
    object: &Value,
    is_wanted: fn(&str) -> bool,
) -> Result<Option<String>, ReadError> {
    let uid = object["metadata"]["uid"].as_str().unwrap_or_default();
    let kind =
        Collection::of::<Event>(Some(context.namespace)).with_fields(format!("involvedObject.uid={uid},type=Warning"));
    let Some(events) = context.reader.all::<Event>(&kind).await.unless_forbidden()? else {
        context.gaps.note_blind_spot("You may not list events, so what controllers and kubelets report is missing.");
        return Ok(None);
    };
    let time = |event: &Event| {
        event.last_timestamp.as_ref().map(|time| time.0).or(event.event_time.as_ref().map(|time| time.0))
    };
    let wanted = events.into_iter().filter(|event| is_wanted(event.reason.as_deref().unwrap_or_default()));
    Ok(wanted.max_by_key(time).and_then(|event| event.message))
}
