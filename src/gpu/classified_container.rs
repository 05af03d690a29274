//! One container of a pod, and what it holds.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use strum::IntoStaticStr;

use super::catalog::ResourceKind;
use super::facts::Facts;
use super::{catalog, fraction};
use crate::k8s::{Container, CountError, Metadata, PodSpec, quantity};
use crate::policy::{ContainerMatcher, Policy, Vendor};

/// The first that fits applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// The policy lets it use GPUs without a request.
    Unrequested,
    /// NVIDIA GPUs, which a device plugin may hand over through the environment.
    Nvidia,
    /// A part of an NVIDIA GPU, from KAI or Run:ai.
    Fraction,
    /// A DRA claim, a passed-through GPU, or another vendor's.
    Other,
    Nothing,
}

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
    /// The quantity, which is no number of devices.
    Count(&'a str, CountError),
    /// The scheduler goes by the request, so it may pick a node that has less than the limit.
    BelowLimit { request: u64, limit: u64 },
    /// Another container asks for so many that the pod's total can overflow.
    TotalTooLarge,
    /// The resource is Koordinator's, and its scheduler does not place the pod.
    NotPlacedByKoordinator,
}

pub struct ClassifiedContainer<'a> {
    pub spec: &'a Container<'a>,
    pub role: ContainerRole,
    /// Its place among all members.
    pub place: usize,
    /// Its place in its own list.
    index: usize,
    pub holding: Holding,
    /// Limits and requests that bear on GPUs, those for zero included.
    pub requests: BTreeMap<&'a str, ResourceRequest<'a>>,
    /// The key of a fraction annotation that points at it, whether or not that counts.
    pub fraction_annotation: Option<&'a str>,
    /// Whose GPUs it holds.
    pub vendors: Vec<Vendor>,
    /// Whether one of its claims can give only NVIDIA GPUs, whose driver then cancels the image's variable.
    pub has_nvidia_claim: bool,
    /// Whether it matches the policy's `allowDriverLibraries`.
    pub may_load_driver_libraries: bool,
}

impl<'a> ClassifiedContainer<'a> {
    pub fn name(&self) -> &'a str {
        &self.spec.name
    }

    /// The JSON pointer of one of its fields, given as `/env`.
    pub fn pointer(&self, field: &str) -> String {
        let list = match self.role {
            ContainerRole::Init | ContainerRole::Sidecar => "initContainers",
            ContainerRole::Ordinary => "containers",
            ContainerRole::Ephemeral => "ephemeralContainers",
        };
        format!("/spec/{list}/{}{field}", self.index)
    }

    pub fn has_gpu(&self) -> bool {
        !self.vendors.is_empty()
    }

    /// The GPU resources of any vendor that it will be allocated, with their counts.
    pub fn requested_gpus(&self) -> impl Iterator<Item = (&'a str, u64)> {
        let holds_any = self.holding != Holding::Nothing;
        self.valid_requests(move |resource_kind| holds_any && resource_kind.vendor().is_some())
    }

    /// The resources that it will be allocated through NVIDIA_VISIBLE_DEVICES, with their counts.
    pub fn requested_nvidia_gpus(&self) -> impl Iterator<Item = (&'a str, u64)> {
        self.valid_requests(|resource_kind| matches!(resource_kind, ResourceKind::Nvidia | ResourceKind::Koordinator))
    }

    /// The resources of this meaning that it really asks for, with their counts.
    pub fn requested(&self, wanted: ResourceKind) -> impl Iterator<Item = (&'a str, u64)> {
        self.valid_requests(move |resource_kind| resource_kind == wanted)
    }

    /// The GPU resources that it names and will not be allocated, each with the reason.
    pub fn failing_requests(&self) -> impl Iterator<Item = (&'a str, RequestError<'a>)> {
        self.requests.iter().filter_map(|(name, request)| Some((*name, request.error?)))
    }

    /// Whether a quantity is at fault, which hides the container whatever else it holds.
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

/// What decides holdings and is the same for all of a pod's containers.
pub struct Classifier<'a> {
    policy: &'a Policy,
    /// The entries of `allowUnrequested` and of `allowDriverLibraries` that match the pod's labels.
    unrequested: Vec<&'a ContainerMatcher>,
    driver_libraries: Vec<&'a ContainerMatcher>,
    fraction_targets: HashMap<&'a str, &'a str>,
    fractions_count: bool,
    koordinator_counts: bool,
    claims_count: bool,
    /// The resources of which some container asks for too many.
    oversized: HashSet<&'a str>,
    /// The vendor of each device class of each claim that was read. `None` is a class that gives no GPU.
    claim_vendors: HashMap<&'a str, Vec<Option<Vendor>>>,
}

impl<'a> Classifier<'a> {
    pub fn new(metadata: &'a Metadata, spec: &'a PodSpec, is_pinned: bool, policy: &'a Policy, facts: Facts) -> Self {
        let claim_vendors = spec.resource_claims.iter().filter_map(|reference| {
            let classes = facts.claim(reference)?.device_classes.iter();
            Some((&*reference.name, classes.map(|class| catalog::class_vendor(class, policy)).collect()))
        });
        let matching = |entries: &'a [ContainerMatcher]| {
            entries.iter().filter(|entry| entry.matches_labels(&metadata.labels)).collect()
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

    pub fn classify(
        &self,
        spec: &'a Container<'a>,
        role: ContainerRole,
        index: usize,
        place: usize,
    ) -> ClassifiedContainer<'a> {
        let matches = |entries: &[&ContainerMatcher]| {
            entries.iter().any(|entry| entry.matches_container(&spec.name, &spec.image))
        };
        let mut container = ClassifiedContainer {
            spec,
            role,
            place,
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
