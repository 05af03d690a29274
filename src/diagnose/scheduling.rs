//! The fields of a pod that only the scheduler reads. They are a view of their own, so that a review
//! does not pay for them.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::k8s::{List, Mapping, Named, Pairs, Resources, Text};

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Scheduling<'a> {
    pub spec: SchedulingSpec<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct SchedulingSpec<'a> {
    pub overhead: Pairs<'a>,
    /// Those of the pod as a whole.
    pub resources: Mapping<Resources<'a>>,
    pub scheduling_gates: List<Named<'a>>,
    affinity: PodAffinities,
    topology_spread_constraints: List<Spread<'a>>,
    containers: List<SchedulingContainer>,
    volumes: List<SchedulingVolume>,
    resource_claims: Vec<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodAffinities {
    pod_affinity: Terms,
    pod_anti_affinity: Terms,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Terms {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Vec<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Spread<'a> {
    when_unsatisfiable: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct SchedulingContainer {
    ports: Vec<Port>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    host_port: i64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SchedulingVolume {
    persistent_volume_claim: Option<IgnoredAny>,
    ephemeral: Option<IgnoredAny>,
}

impl Scheduling<'_> {
    /// The pod's constraints that depend on more than a node and its free room.
    pub fn wider_constraints(&self) -> impl Iterator<Item = &'static str> {
        let SchedulingSpec {
            affinity, topology_spread_constraints: spreads, containers, volumes, resource_claims, ..
        } = &self.spec;
        [
            ("pod affinity", !affinity.pod_affinity.required.is_empty()),
            ("pod anti-affinity", !affinity.pod_anti_affinity.required.is_empty()),
            ("topology spread", spreads.iter().any(|spread| spread.when_unsatisfiable == "DoNotSchedule")),
            ("host ports", containers.iter().flat_map(|container| &container.ports).any(|port| port.host_port != 0)),
            (
                "volume claims",
                volumes.iter().any(|volume| volume.persistent_volume_claim.or(volume.ephemeral).is_some()),
            ),
            ("DRA claims", !resource_claims.is_empty()),
        ]
        .into_iter()
        .filter_map(|(name, is_present)| is_present.then_some(name))
    }
}
