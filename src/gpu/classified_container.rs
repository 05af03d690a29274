//! One container of a pod, with the kind of GPU that it will hold.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use strum::IntoStaticStr;

use super::catalog::ResourceKind;
use super::facts::Facts;
use super::input::Input;
use super::{catalog, fraction};
use crate::k8s::{Container, CountError, Metadata, PodSpec, quantity};
use crate::policy::{ContainerMatcher, ExpiryState, Policy, Vendor};

/// The kind of GPU that a container will hold. The first variant that fits applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// The policy lets the container use GPUs without a request.
    Unrequested,
    /// The container holds NVIDIA GPUs, which a device plugin may hand over through the environment.
    Nvidia,
    /// The container holds a part of an NVIDIA GPU, from KAI or Run:ai.
    Fraction,
    /// The container holds a DRA claim, a passed-through GPU, or another vendor's GPU.
    Other,
    Nothing,
}

/// Which of a pod's lists a container is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ContainerRole {
    Init,
    Sidecar,
    Ordinary,
    Ephemeral,
}

/// What a container asks of one resource.
#[derive(Clone, Copy)]
pub struct ResourceRequest<'a> {
    pub resource_kind: ResourceKind,
    pub count: u64,
    /// Why a GPU resource will not be allocated, if it will not.
    pub error: Option<RequestError<'a>>,
}

/// Why Kubernetes would start a container without the GPUs that it asks for.
#[derive(Clone, Copy)]
pub enum RequestError<'a> {
    /// The quantity, given here, is not a number of devices.
    Count(&'a str, CountError),
    /// The scheduler goes by the request, so it may pick a node that has less than the limit.
    BelowLimit { request: u64, limit: u64 },
    /// Another container asks for so many that the pod's total can overflow.
    TotalTooLarge,
    /// The resource is Koordinator's, and its scheduler does not place the pod.
    NotPlacedByKoordinator,
}

/// A container, with everything that rules need to know about its GPUs.
pub struct ClassifiedContainer<'a> {
    pub spec: &'a Container<'a>,
    pub role: ContainerRole,
    /// The container's index in `ClassifiedPod::containers`.
    pub position: usize,
    /// The container's index in its own list of the pod's spec.
    index: usize,
    pub holding: Holding,
    /// The limits and requests that bear on GPUs, including those for zero.
    pub requests: BTreeMap<&'a str, ResourceRequest<'a>>,
    /// The key of a fraction annotation that points at the container, whether or not a scheduler will honour it.
    pub fraction_annotation: Option<&'a str>,
    /// The vendors of the GPUs that the container holds.
    pub vendors: Vec<Vendor>,
    /// Whether one of the container's claims can give only NVIDIA GPUs. Their driver then cancels the image's variable.
    pub has_nvidia_claim: bool,
    /// Whether the container matches the policy's `allowDriverLibraries`.
    pub may_load_driver_libraries: bool,
}

impl<'a> ClassifiedContainer<'a> {
    /// The container's name.
    pub fn name(&self) -> &'a str {
        &self.spec.name
    }

    /// The JSON pointer of one of the container's fields, which is given as `/env`.
    pub fn pointer(&self, field: &str) -> String {
        let list = match self.role {
            ContainerRole::Init | ContainerRole::Sidecar => "initContainers",
            ContainerRole::Ordinary => "containers",
            ContainerRole::Ephemeral => "ephemeralContainers",
        };
        format!("/spec/{list}/{}{field}", self.index)
    }

    /// Whether the container holds a GPU of any vendor.
    pub fn has_gpu(&self) -> bool {
        !self.vendors.is_empty()
    }

    /// The GPU resources of any vendor that the container will be allocated, with their counts.
    pub fn requested_gpus(&self) -> impl Iterator<Item = (&'a str, u64)> {
        let holds_any = self.holding != Holding::Nothing;
        self.valid_requests(move |resource_kind| holds_any && resource_kind.vendor().is_some())
    }

    /// The resources that the container will be allocated through NVIDIA_VISIBLE_DEVICES, with their counts.
    pub fn requested_nvidia_gpus(&self) -> impl Iterator<Item = (&'a str, u64)> {
        self.valid_requests(|resource_kind| matches!(resource_kind, ResourceKind::Nvidia | ResourceKind::Koordinator))
    }

    /// The resources of this kind that the container will be allocated, with their counts.
    pub fn requested(&self, wanted: ResourceKind) -> impl Iterator<Item = (&'a str, u64)> {
        self.valid_requests(move |resource_kind| resource_kind == wanted)
    }

    /// The GPU resources that the container names and will not be allocated, each with the reason.
    pub fn failing_requests(&self) -> impl Iterator<Item = (&'a str, RequestError<'a>)> {
        self.requests.iter().filter_map(|(name, request)| Some((*name, request.error?)))
    }

    /// Whether one of the container's quantities is invalid. Its GPUs are then hidden, whatever else it holds.
    pub fn has_invalid_request(&self) -> bool {
        self.failing_requests().any(|(_, error)| !matches!(error, RequestError::NotPlacedByKoordinator))
    }

    fn valid_requests(&self, is_wanted: impl Fn(ResourceKind) -> bool) -> impl Iterator<Item = (&'a str, u64)> {
        let valid = self.requests.iter().filter(|(_, request)| request.count > 0 && request.error.is_none());
        valid.filter(move |(_, request)| is_wanted(request.resource_kind)).map(|(name, request)| (*name, request.count))
    }
}

/// Whether Koordinator's scheduler is the one that the pod names.
pub fn names_koordinator(spec: &PodSpec) -> bool {
    spec.scheduler_name == "koord-scheduler"
}

/// Classifies the containers of one pod. It holds what is the same for all of them, so that this is worked out once.
pub struct Classifier<'a> {
    policy: &'a Policy,
    /// The entries of `allowUnrequested` and of `allowDriverLibraries` that are in force and match the pod.
    unrequested: Vec<&'a ContainerMatcher>,
    driver_libraries: Vec<&'a ContainerMatcher>,
    fraction_targets: HashMap<&'a str, &'a str>,
    fractions_count: bool,
    koordinator_counts: bool,
    claims_count: bool,
    /// The resources of which some container asks for too many.
    oversized: HashSet<&'a str>,
    /// The vendor of each device class, for each claim that was read. `None` is a class that gives no GPU.
    claim_vendors: HashMap<&'a str, Vec<Option<Vendor>>>,
}

impl<'a> Classifier<'a> {
    /// Prepares to classify the containers of this pod.
    pub fn new(input: &Input<'a>, policy: &'a Policy, facts: Facts) -> Self {
        let (metadata, spec): (&Metadata, &PodSpec) = (&input.stored_pod().metadata, &input.stored_pod().spec);
        let is_pinned = input.is_creation() && !spec.node_name.is_empty();
        let claim_vendors = spec.resource_claims.iter().filter_map(|reference| {
            let classes = facts.claim(reference)?.device_classes.iter();
            Some((&*reference.name, classes.map(|class| catalog::class_vendor(class, policy)).collect()))
        });
        let matching = |entries: &'a [ContainerMatcher]| {
            let in_force = entries.iter().filter(|entry| entry.state(facts.now) != ExpiryState::RunOut);
            in_force.filter(|entry| entry.matches_pod(input.namespace, &metadata.labels)).collect()
        };
        let containers = spec.init_containers.iter().chain(spec.containers.iter());
        let oversized = containers.flat_map(|container| container.resources.quantities()).filter(|(name, amount)| {
            catalog::is_extended(name) && quantity::device_count(amount) == Some(Err(CountError::TooLarge))
        });
        Self {
            policy,
            unrequested: matching(&policy.allow_unrequested),
            driver_libraries: matching(&policy.allow_driver_libraries),
            fraction_targets: fraction::targets(metadata, spec),
            // Anyone can write these annotations and names. They allocate only if their scheduler places the pod.
            fractions_count: fraction::is_their_scheduler(spec) && !is_pinned,
            koordinator_counts: names_koordinator(spec) && !is_pinned,
            claims_count: !facts.drops_claims(),
            oversized: oversized.map(|(name, _)| name).collect(),
            claim_vendors: claim_vendors.collect(),
        }
    }

    /// Decides what one container will hold.
    pub fn classify(
        &self,
        spec: &'a Container<'a>,
        role: ContainerRole,
        index: usize,
        position: usize,
    ) -> ClassifiedContainer<'a> {
        let matches = |entries: &[&ContainerMatcher]| {
            entries.iter().any(|entry| entry.matches_container(&spec.name, &spec.image))
        };
        let mut container = ClassifiedContainer {
            spec,
            role,
            position,
            index,
            holding: Holding::Nothing,
            requests: BTreeMap::new(),
            fraction_annotation: None,
            vendors: Vec::new(),
            has_nvidia_claim: false,
            may_load_driver_libraries: matches(&self.driver_libraries),
        };
        // An ephemeral container is allocated nothing, whatever it says.
        let mut claims = Vec::new();
        if role != ContainerRole::Ephemeral {
            container.requests = self.requests(spec);
            container.fraction_annotation = self.fraction_targets.get(&*spec.name).copied();
            claims.extend(self.claims(spec));
        }

        container.holding = if matches(&self.unrequested) {
            Holding::Unrequested
        } else if container.has_invalid_request() {
            return container;
        } else if container.requested_nvidia_gpus().next().is_some() {
            Holding::Nvidia
        } else if container.fraction_annotation.is_some() && self.fractions_count {
            Holding::Fraction
        } else if !claims.is_empty()
            || container.valid_requests(|kind| matches!(kind, ResourceKind::Other(_))).count() > 0
        {
            Holding::Other
        } else {
            return container;
        };

        let is_only_nvidia = |all: &&[_]| !all.is_empty() && all.iter().all(|one| *one == Some(Vendor::Nvidia));
        container.has_nvidia_claim = claims.iter().any(is_only_nvidia);
        let requested = container.requested_gpus().map(|(name, _)| container.requests[name].resource_kind.vendor());
        let implied = matches!(container.holding, Holding::Unrequested | Holding::Fraction).then_some(Vendor::Nvidia);
        let mut vendors: Vec<_> = requested.chain(claims.into_iter().flatten().copied()).flatten().collect();
        vendors.extend(implied);
        vendors.sort_unstable();
        vendors.dedup();
        ClassifiedContainer { vendors, ..container }
    }

    /// The vendors of each claim that a container names.
    fn claims(&self, spec: &Container) -> impl Iterator<Item = &[Option<Vendor>]> {
        // A claim that cannot be looked up counts as NVIDIA: a spare toleration is better than a Pending pod.
        let named = spec.resources.claims.iter().filter(|_| self.claims_count);
        named.map(|claim| self.claim_vendors.get(&*claim.name).map_or(&[Some(Vendor::Nvidia)][..], Vec::as_slice))
    }

    fn requests(&self, spec: &'a Container<'a>) -> BTreeMap<&'a str, ResourceRequest<'a>> {
        let mut requests: BTreeMap<_, ResourceRequest> = BTreeMap::new();
        let mut limits = HashMap::new();
        let resources = &spec.resources;
        for (is_limit, list) in [(true, &resources.limits), (false, &resources.requests)] {
            for (name, amount) in list.iter() {
                let Some(resource_kind) = catalog::resource_kind(name, self.policy) else { continue };
                let request = requests.entry(name).or_insert(ResourceRequest { resource_kind, count: 0, error: None });
                request.count = request.count.max(quantity::count(amount));
                let error = match quantity::device_count(amount).filter(|_| resource_kind.vendor().is_some()) {
                    None => None,
                    Some(Err(error)) => Some(RequestError::Count(amount, error)),
                    Some(Ok(limit)) if is_limit => {
                        limits.insert(name, limit);
                        None
                    }
                    Some(Ok(request)) => {
                        let limit = limits.get(name).copied().unwrap_or(0);
                        (request < limit).then_some(RequestError::BelowLimit { request, limit })
                    }
                };
                request.error = request.error.or(error);
            }
        }
        for (name, request) in &mut requests {
            if request.count == 0 || request.error.is_some() || request.resource_kind.vendor().is_none() {
                continue;
            }
            if self.oversized.contains(name) {
                request.error = Some(RequestError::TotalTooLarge);
            } else if request.resource_kind == ResourceKind::Koordinator && !self.koordinator_counts {
                request.error = Some(RequestError::NotPlacedByKoordinator);
            }
        }
        requests
    }
}
