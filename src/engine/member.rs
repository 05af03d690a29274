//! One container of a pod, and what it holds.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use strum::IntoStaticStr;

use super::facts::{Answer, Facts, LookupKind};
use super::fraction;
use super::requests::{self, Meaning};
use crate::pod::{Container, Metadata, PodSpec, quantity};
use crate::policy::{Exemption, Policy, Vendor};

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
pub enum Role {
    Init,
    Sidecar,
    Ordinary,
    Ephemeral,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub meaning: Meaning,
    pub count: u64,
}

pub struct Member<'a> {
    pub container: &'a Container<'a>,
    pub role: Role,
    /// Its place among all members.
    pub place: usize,
    /// Its place in its own list.
    index: usize,
    pub holding: Holding,
    /// Limits and requests that bear on GPUs, those for zero included.
    pub requests: BTreeMap<&'a str, Request>,
    /// The key of a fraction annotation that points at it, whether or not that counts.
    pub fraction_annotation: Option<&'a str>,
    /// Whose GPUs it holds.
    pub vendors: Vec<Vendor>,
}

impl<'a> Member<'a> {
    pub fn name(&self) -> &'a str {
        &self.container.name
    }

    /// The JSON pointer of one of its fields, given as `/env`.
    pub fn pointer(&self, field: &str) -> String {
        let list = match self.role {
            Role::Init | Role::Sidecar => "initContainers",
            Role::Ordinary => "containers",
            Role::Ephemeral => "ephemeralContainers",
        };
        format!("/spec/{list}/{}{field}", self.index)
    }

    pub fn has_gpu(&self) -> bool {
        !self.vendors.is_empty()
    }

    /// The GPU resources of any vendor that it really asks for, with their counts.
    pub fn requested_gpus(&self) -> impl Iterator<Item = (&'a str, u64)> {
        let real = self.requests.iter().filter(|(_, request)| request.count > 0 && request.meaning.vendor().is_some());
        real.map(|(name, request)| (*name, request.count))
    }

    /// The resources of this meaning that it really asks for, with their counts.
    pub fn requested(&self, meaning: Meaning) -> impl Iterator<Item = (&'a str, u64)> {
        let real = self.requests.iter().filter(move |(_, request)| request.meaning == meaning && request.count > 0);
        real.map(|(name, request)| (*name, request.count))
    }
}

/// What decides holdings and is the same for all of a pod's containers.
pub struct Classifier<'a> {
    policy: &'a Policy,
    exemptions: Vec<&'a Exemption>,
    fraction_targets: HashMap<&'a str, &'a str>,
    fractions_count: bool,
    claims_count: bool,
    claim_vendors: HashMap<&'a str, Vec<Vendor>>,
}

impl<'a> Classifier<'a> {
    pub fn new(metadata: &'a Metadata, spec: &'a PodSpec, is_pinned: bool, policy: &'a Policy, facts: Facts) -> Self {
        let claim_vendors = spec.resource_claims.iter().filter_map(|claim| {
            let answer = facts
                .answer(LookupKind::ResourceClaim, &claim.resource_claim_name)
                .or_else(|| facts.answer(LookupKind::ResourceClaimTemplate, &claim.resource_claim_template_name));
            let Some(Answer::DeviceClasses(classes)) = answer else { return None };
            Some((&*claim.name, classes.iter().filter_map(|class| requests::class_vendor(class, policy)).collect()))
        });
        Self {
            policy,
            exemptions: policy
                .allow_unrequested
                .iter()
                .filter(|entry| entry.matches_labels(&metadata.labels))
                .collect(),
            fraction_targets: fraction::targets(metadata, spec),
            // Anyone can write the annotation. It allocates only if that scheduler places the pod.
            fractions_count: fraction::is_their_scheduler(spec) && !is_pinned,
            claims_count: !facts.drops_claims(),
            claim_vendors: claim_vendors.collect(),
        }
    }

    pub fn member(&self, container: &'a Container<'a>, role: Role, index: usize, place: usize) -> Member<'a> {
        // An ephemeral container is allocated nothing, whatever it says.
        let resources = container.resources.get().filter(|_| role != Role::Ephemeral);
        let fraction_annotation =
            self.fraction_targets.get(&*container.name).copied().filter(|_| role != Role::Ephemeral);
        let claims =
            || resources.into_iter().filter(|_| self.claims_count).flat_map(|resources| resources.claims.iter());

        let mut requests = BTreeMap::new();
        for (name, amount) in
            resources.into_iter().flat_map(|resources| resources.limits.iter().chain(resources.requests.iter()))
        {
            if let Some(meaning) = requests::meaning(name, self.policy) {
                let request = requests.entry(name).or_insert(Request { meaning, count: 0 });
                request.count = request.count.max(quantity::count(amount));
            }
        }
        let meanings = || requests.values().filter(|request| request.count > 0).map(|request| request.meaning);

        let holding = if self.exemptions.iter().any(|entry| entry.matches_container(&container.name, &container.image))
        {
            Holding::Unrequested
        } else if meanings().any(|meaning| meaning == Meaning::Nvidia) {
            Holding::Nvidia
        } else if fraction_annotation.is_some() && self.fractions_count {
            Holding::Fraction
        } else if claims().next().is_some() || meanings().any(|meaning| matches!(meaning, Meaning::Other(_))) {
            Holding::Other
        } else {
            Holding::Nothing
        };

        // A claim that cannot be looked up counts as NVIDIA: a spare toleration is better than a Pending pod.
        let claimed = claims()
            .flat_map(|claim| self.claim_vendors.get(&*claim.name).map_or(&[Vendor::Nvidia][..], Vec::as_slice));
        let implied = matches!(holding, Holding::Unrequested | Holding::Fraction).then_some(Vendor::Nvidia);
        let mut vendors = Vec::new();
        for vendor in meanings().filter_map(Meaning::vendor).chain(claimed.copied()).chain(implied) {
            if !vendors.contains(&vendor) {
                vendors.push(vendor);
            }
        }
        Member { container, role, place, index, holding, requests, fraction_annotation, vendors }
    }
}
