//! What the parts of an explanation share.

use serde::Deserialize;
use serde_json::Value;

use crate::diagnose::client::ClusterReader;
use crate::diagnose::command::DiagnoseError;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::k8s::FieldError;

/// The cluster, the namespace and the objects read so far, from which an explanation is made.
pub struct ExplainContext<'a> {
    pub reader: &'a ClusterReader,
    pub snapshot: &'a ClusterSnapshot,
    pub namespace: &'a str,
    pub gaps: Gaps,
}

/// Reads a view of an object that the API server gave.
pub fn view<'a, T: Deserialize<'a>>(object: &'a Value) -> Result<T, DiagnoseError> {
    FieldError::decode(object).map_err(|error| DiagnoseError::NoAnswer(format!("cannot read this pod: {error}")))
}

/// The condition of this type in an object's status, or null.
pub fn condition<'a>(object: &'a Value, wanted: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == wanted).unwrap_or(&Value::Null)
}
