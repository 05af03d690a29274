//! An exception, which lets some pods pass some checks.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::matcher::ContainerMatcher;
use super::schema;
use super::schema::LONGEST_LIST;
use crate::k8s::FieldError;

/// Lets the containers that it matches pass some checks. Their GPUs stay hidden, and their pods gain no toleration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields, transform = schema::refuse_empty_exemption)]
pub struct Exception {
    /// The ids of the checks that pass.
    #[schemars(length(min = 1, max = LONGEST_LIST))]
    pub checks: Vec<String>,

    #[serde(flatten, deserialize_with = "all_other_fields")]
    pub matcher: ContainerMatcher,
}

/// Reads the matcher from all remaining fields. Serde would hand it only those that it knows, so that a mistyped
/// condition would be dropped, and the exception would grow.
fn all_other_fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ContainerMatcher, D::Error> {
    FieldError::decode(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
}
