//! The fields of a pod's status that decide which devices pods get. A tenant may be able to write them.

use serde::Deserialize;

use super::lenient::{List, Mapping, Pairs, Text};

/// A pod's status.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodStatus<'a> {
    pub extended_resource_claim_status: Mapping<ExtendedResourceClaimStatus<'a>>,
    init_container_statuses: List<ContainerStatus<'a>>,
    container_statuses: List<ContainerStatus<'a>>,
}

impl PodStatus<'_> {
    /// The names and quantities that the scheduler counts against the pod's node, beside those of its spec.
    pub fn quantities(&self) -> impl Iterator<Item = (&str, &str)> {
        let statuses = self.init_container_statuses.iter().chain(self.container_statuses.iter());
        statuses.flat_map(|status| status.resources.requests.iter().chain(status.allocated_resources.iter()))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ContainerStatus<'a> {
    resources: Mapping<StatusResources<'a>>,
    allocated_resources: Pairs<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct StatusResources<'a> {
    requests: Pairs<'a>,
}

/// The scheduler's record that a DRA claim serves some requests, for which the kubelet then asks no device plugin.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ExtendedResourceClaimStatus<'a> {
    resource_claim_name: Text<'a>,
    request_mappings: List<RequestMapping<'a>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RequestMapping<'a> {
    container_name: Text<'a>,
    resource_name: Text<'a>,
    request_name: Text<'a>,
}
