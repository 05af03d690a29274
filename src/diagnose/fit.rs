//! What keeps a pod off a node at this moment.

use crate::gpu::{Amounts, ClassifiedPod, Facts, Holding, Input, Machine, ResourceKind, catalog, node};
use crate::k8s::Taint;
use crate::policy::Policy;
use crate::rules::toleration_mismatch;

const CORDON: &str = "node.kubernetes.io/unschedulable";

/// Nodes that are alike in what matters to the pod have equal obstacles.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<'a> {
    /// The node has enough, but other pods hold it.
    InUse {
        resource: &'a str,
        needed: u64,
    },
    /// With what a toleration of the same key has instead of the taint's value or effect.
    Taint {
        taint: &'a Taint,
        near_miss: Option<String>,
    },
    PassingTaint(&'a Taint),
    Cordoned,
    Selector {
        key: &'a str,
        wanted: &'a str,
        found: Option<&'a str>,
    },
    Affinity,
    /// The scheduler does not look at this. It is the kubelet that then cannot start the pod.
    MissingHandler(&'a str),
    TooSmall {
        resource: &'a str,
        needed: u64,
        allocatable: u64,
    },
    NotAdvertised {
        resource: &'a str,
        has_idle_card: bool,
    },
    /// For a fraction or a claim, which name no resource.
    NoGpu,
}

impl Obstacle<'_> {
    pub fn is_wrong_kind_of_node(&self) -> bool {
        matches!(self, Self::NotAdvertised { has_idle_card: false, .. } | Self::NoGpu)
    }
}

pub struct Fit<'a> {
    pod: ClassifiedPod<'a>,
    needs: Vec<(&'a str, u64)>,
    needs_unnamed_gpu: bool,
}

impl<'a> Fit<'a> {
    pub fn new(input: &Input<'a>, demand: &'a Amounts, policy: &'a Policy, facts: Facts<'a>) -> Self {
        let pod = ClassifiedPod::new(input, policy, facts);
        // No node advertises these: another scheduler, or DRA, makes sense of them.
        let is_translated = |name: &str| {
            name.starts_with(catalog::DEVICE_CLASS_PREFIX)
                || (!pod.spec.has_default_scheduler()
                    && catalog::resource_kind(name, policy) == Some(ResourceKind::Companion))
        };
        let needs: Vec<_> = demand
            .iter()
            .map(|(name, amount)| (name.as_str(), *amount))
            .filter(|(name, _)| !is_translated(name))
            .collect();
        let needs_unnamed_gpu = !needs.iter().any(|(name, _)| catalog::is_gpu_resource(name, policy))
            && pod.restricted().any(|container| container.has_gpu() && container.holding != Holding::Nvidia);
        Self { pod, needs, needs_unnamed_gpu }
    }

    pub fn is_gpu_pod(&self) -> bool {
        self.pod.is_gpu_pod()
    }

    /// The resources that a node must advertise.
    pub fn needs(&self) -> impl Iterator<Item = &'a str> {
        self.needs.iter().map(|(name, _)| *name)
    }

    /// `used` is what the node's pods take. Empty if the pod fits.
    pub fn obstacles(&self, machine: Machine<'a>, used: &Amounts) -> Vec<Obstacle<'a>> {
        let mut obstacles: Vec<_> = self.shortages(machine, used).chain(self.taints(machine)).collect();
        obstacles.extend(self.selection(machine));
        obstacles.extend(self.missing_handler(machine));
        if self.needs_unnamed_gpu && !machine.has_gpus(self.pod.policy) {
            obstacles.push(Obstacle::NoGpu);
        }
        obstacles.sort();
        obstacles
    }

    pub fn missing_handler(&self, machine: Machine) -> Option<Obstacle<'a>> {
        let handler = &self.pod.runtime_class()?.handler;
        machine.lacks_handler(handler).then_some(Obstacle::MissingHandler(handler))
    }

    /// Why the pod's selector or affinity rules the node out.
    pub fn selection(&self, machine: Machine<'a>) -> Option<Obstacle<'a>> {
        match self.pod.unmet_selector(machine.node) {
            Some((key, wanted)) => Some(Obstacle::Selector { key, wanted, found: machine.label(key) }),
            None => (!self.pod.selects(machine.node)).then_some(Obstacle::Affinity),
        }
    }

    pub fn is_blocked_by(&self, taint: &Taint) -> bool {
        self.pod.is_blocked_by(taint)
    }

    fn taints(&self, machine: Machine<'a>) -> impl Iterator<Item = Obstacle<'a>> {
        let cordon = || Taint { key: CORDON.into(), value: String::new(), effect: "NoSchedule".into() };
        let is_cordoned = machine.state.is_cordoned && self.is_blocked_by(&cordon());
        let blocking = machine.state.taints.iter().filter(|taint| self.is_blocked_by(taint));
        let taints = blocking.filter(move |taint| !(is_cordoned && taint.key == CORDON)).map(move |taint| {
            if node::is_passing(taint, self.pod.policy) {
                return Obstacle::PassingTaint(taint);
            }
            let same_key = self.pod.tolerations().find(|toleration| toleration.key == &*taint.key);
            Obstacle::Taint { taint, near_miss: same_key.map(|own| toleration_mismatch::difference(own, taint).0) }
        });
        taints.chain(is_cordoned.then_some(Obstacle::Cordoned))
    }

    fn shortages(&self, machine: Machine<'a>, used: &Amounts) -> impl Iterator<Item = Obstacle<'a>> {
        self.needs.iter().filter_map(move |&(resource, needed)| {
            let of = |amounts: &Amounts| amounts.get(resource).copied().unwrap_or(0);
            match of(&machine.state.allocatable) {
                0 if of(&machine.state.capacity) == 0 => {
                    let policy = self.pod.policy;
                    let is_nvidia = matches!(
                        catalog::resource_kind(resource, policy),
                        Some(ResourceKind::Nvidia | ResourceKind::Koordinator)
                    );
                    Some(Obstacle::NotAdvertised {
                        resource,
                        has_idle_card: is_nvidia && machine.has_idle_card(policy),
                    })
                }
                allocatable if allocatable < needed => Some(Obstacle::TooSmall { resource, needed, allocatable }),
                allocatable if allocatable - needed < of(used) => Some(Obstacle::InUse { resource, needed }),
                _ => None,
            }
        })
    }
}
