//! The fields of a pod that only the scheduler reads. They are a view of their own, so that a review
//! does not pay for them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use strum::{Display, VariantArray};

use super::stored_pod::StoredStatus;
use crate::k8s::{List, Mapping, Metadata, Named, Pairs, Resources, Text, peak_requests, quantity};

/// The labels and annotations by which the coscheduling plugin, Volcano and KAI tie a pod to its group.
const POD_GROUP_KEYS: [&str; 3] = ["scheduling.x-k8s.io/pod-group", "scheduling.k8s.io/group-name", "pod-group-name"];

/// Resources by name, in the units of `quantity::amount`.
pub type Amounts = BTreeMap<String, u64>;

/// The view of a pod that has only its scheduling fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Scheduling<'a> {
    pub metadata: Mapping<Metadata<'a>>,
    pub spec: SchedulingSpec<'a>,
    pub status: StoredStatus<'a>,
}

/// The scheduling fields of a pod's `spec`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct SchedulingSpec<'a> {
    pub node_name: Text<'a>,
    overhead: Pairs<'a>,
    /// The resources of the pod as a whole.
    resources: Mapping<Resources<'a>>,
    pub scheduling_gates: List<Named<'a>>,
    affinity: PodAffinities,
    topology_spread_constraints: List<Spread<'a>>,
    init_containers: List<SchedulingContainer<'a>>,
    containers: List<SchedulingContainer<'a>>,
    volumes: List<SchedulingVolume>,
    resource_claims: Vec<IgnoredAny>,
    /// Kubernetes 1.35 called this `workloadRef`.
    #[serde(alias = "workloadRef")]
    scheduling_group: Option<IgnoredAny>,
    host_network: bool,
    host_users: Option<bool>,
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
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct SchedulingContainer<'a> {
    resources: Mapping<Resources<'a>>,
    restart_policy: Text<'a>,
    ports: Vec<Port>,
    restart_policy_rules: Vec<IgnoredAny>,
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
    /// Every resource that the pod requests, and the one place in `pods` that it takes.
    pub fn requests(&self) -> Amounts {
        let read = |(name, text)| (name, quantity::amount(name, text));
        let init = self.spec.init_containers.iter().map(|container| (container.restart_policy != "Always", container));
        let containers = init.chain(self.spec.containers.iter().map(|container| (false, container)));
        let mut amounts =
            peak_requests(containers.map(|(ends_first, one)| (ends_first, one.resources.requests.iter().map(read))));
        // A request of the pod as a whole stands in for those of its containers.
        amounts.extend(self.spec.resources.requests.iter().map(read));
        for (name, amount) in self.spec.overhead.iter().map(read).chain([("pods", 1)]) {
            let total = amounts.entry(name).or_default();
            *total = total.saturating_add(amount);
        }
        amounts.into_iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| (name.to_owned(), amount)).collect()
    }

    /// The pod's constraints that depend on more than a node and its free room.
    pub fn wider_constraints(&self) -> impl Iterator<Item = WiderConstraint> {
        WiderConstraint::VARIANTS.iter().copied().filter(|constraint| self.has(*constraint))
    }

    fn has(&self, constraint: WiderConstraint) -> bool {
        let spec = &self.spec;
        match constraint {
            WiderConstraint::PodAffinity => !spec.affinity.pod_affinity.required.is_empty(),
            WiderConstraint::PodAntiAffinity => !spec.affinity.pod_anti_affinity.required.is_empty(),
            WiderConstraint::TopologySpread => {
                spec.topology_spread_constraints.iter().any(|spread| spread.when_unsatisfiable == "DoNotSchedule")
            }
            WiderConstraint::HostPorts => {
                spec.containers.iter().flat_map(|container| &container.ports).any(|port| port.host_port != 0)
            }
            WiderConstraint::VolumeClaims => {
                spec.volumes.iter().any(|volume| volume.persistent_volume_claim.or(volume.ephemeral).is_some())
            }
            WiderConstraint::DraClaims => !spec.resource_claims.is_empty(),
            WiderConstraint::PodGroup => {
                let Metadata { labels, annotations, .. } = &*self.metadata;
                spec.scheduling_group.is_some()
                    || labels.iter().chain(annotations.iter()).any(|(key, _)| POD_GROUP_KEYS.contains(&key))
            }
            // The scheduler places a pod that uses these only on a node whose status declares the feature.
            WiderConstraint::DeclaredFeatures => {
                let mut containers = spec.init_containers.iter().chain(spec.containers.iter());
                (spec.host_network && spec.host_users == Some(false))
                    || containers.any(|container| !container.restart_policy_rules.is_empty())
            }
        }
    }
}

/// A constraint that `explain` names, but does not work out.
#[derive(Clone, Copy, Display, VariantArray)]
pub enum WiderConstraint {
    #[strum(serialize = "pod affinity")]
    PodAffinity,
    #[strum(serialize = "pod anti-affinity")]
    PodAntiAffinity,
    #[strum(serialize = "topology spread")]
    TopologySpread,
    #[strum(serialize = "host ports")]
    HostPorts,
    #[strum(serialize = "volume claims")]
    VolumeClaims,
    #[strum(serialize = "DRA claims")]
    DraClaims,
    #[strum(serialize = "its pod group")]
    PodGroup,
    #[strum(serialize = "the nodes' declared features")]
    DeclaredFeatures,
}
