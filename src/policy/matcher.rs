//! Which containers a permission is for. The doc comments of the fields are what `kubectl explain` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::glob::Glob;
use super::schema;
use super::schema::LONGEST_LIST;
use crate::k8s::Pairs;

/// The containers that a permission is for. Give at least one field; all that are given must match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
}

impl ContainerMatcher {
    /// Whether a pod has all the labels that the matcher asks for.
    pub fn matches_labels(&self, labels: &Pairs) -> bool {
        self.pod_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
    }

    /// Whether a container's name and image match, where the matcher gives patterns for them.
    pub fn matches_container(&self, name: &str, image: &str) -> bool {
        let allows = |globs: &Option<Vec<Glob>>, text| {
            globs.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(text)))
        };
        allows(&self.containers, name) && allows(&self.images, image)
    }
}
