//! Which containers a permission is for. The doc comments of the fields are what `kubectl explain` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::expiry::{Expiry, ExpiryState};
use super::glob::Glob;
use super::schema;
use super::schema::LONGEST_LIST;
use crate::k8s::Pairs;

/// The containers that a permission is for. Give at least one of podLabels, containers, images and namespaces. All that
/// are given must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields, transform = schema::refuse_empty_exemption)]
pub struct ContainerMatcher {
    /// Labels that the pod must have, all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "BTreeMap<String, String>", extend("minProperties" = 1, "maxProperties" = LONGEST_LIST))]
    pub pod_labels: Option<BTreeMap<String, String>>,

    /// Patterns, of which the container's name must match one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<Glob>", length(min = 1, max = LONGEST_LIST))]
    pub containers: Option<Vec<Glob>>,

    /// Patterns, of which the container's image, as the pod writes it, must match one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<Glob>", length(min = 1, max = LONGEST_LIST))]
    pub images: Option<Vec<Glob>>,

    /// Patterns, of which the pod's namespace must match one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<Glob>", length(min = 1, max = LONGEST_LIST))]
    pub namespaces: Option<Vec<Glob>>,

    /// When the permission runs out: a date such as 2027-03-01, through which it lasts in UTC, or an RFC 3339 time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", transform = schema::refuse_unreadable_date)]
    pub expires_at: Option<Expiry>,

    /// Why the permission was given, such as the number of a ticket. It appears in logs and reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", length(max = LONGEST_REASON))]
    pub reason: Option<String>,
}

/// The most characters that a `reason` may have.
pub const LONGEST_REASON: usize = 1024;

impl ContainerMatcher {
    /// Whether the namespace matches, where the matcher gives patterns for it.
    pub fn matches_namespace(&self, namespace: &str) -> bool {
        allows(&self.namespaces, namespace)
    }

    /// Whether a pod is in a matching namespace, and has all the labels that the matcher asks for.
    pub fn matches_pod(&self, namespace: &str, labels: &Pairs) -> bool {
        self.matches_namespace(namespace)
            && self.pod_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
    }

    /// Whether a container's name and image match, where the matcher gives patterns for them.
    pub fn matches_container(&self, name: &str, image: &str) -> bool {
        allows(&self.containers, name) && allows(&self.images, image)
    }

    /// Where the permission stands at this time.
    pub fn state(&self, now: OffsetDateTime) -> ExpiryState {
        self.expires_at.as_ref().map_or(ExpiryState::InForce, |expiry| expiry.state(now))
    }
}

fn allows(globs: &Option<Vec<Glob>>, text: &str) -> bool {
    globs.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(text)))
}
