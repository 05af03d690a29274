//! What keeps a pod off a node at this moment.

use super::inventory;
use super::scheduling::Amounts;
use super::taints::may_belong_to_others;
use crate::gpu::{
    ClassifiedPod, Facts, Holding, Input, Node, ResourceKind, Shortage, catalog, is_passing_taint, placement,
};
use crate::k8s::Taint;
use crate::policy::Policy;
use crate::rules::toleration_mismatch;

const CORDON: &str = "node.kubernetes.io/unschedulable";

/// One thing that keeps a pod off a node. Nodes that are alike in what matters to the pod have equal obstacles.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<'a> {
    /// The node has enough, but other pods hold it.
    InUse {
        resource: &'a str,
        needed: u64,
    },
    /// The pod does not tolerate a taint. It may have a toleration of the same key with another value or effect.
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
    /// The node lacks the handler of the pod's RuntimeClass. The scheduler does not look at this, and the kubelet then
    /// cannot start the pod.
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
    /// The node has no GPU for a fraction or a claim, which name no resource.
    NoGpu,
}

impl Obstacle<'_> {
    /// Whether the obstacle means that the node is not of the kind that the pod needs.
    pub fn is_wrong_kind_of_node(&self) -> bool {
        matches!(self, Self::NotAdvertised { has_idle_card: false, .. } | Self::NoGpu)
    }

    /// Whether the pod itself rules the node out, by its selector or its affinity.
    pub fn is_exclusion(&self) -> bool {
        matches!(self, Self::Selector { .. } | Self::Affinity)
    }
}

/// A pod with its total requests, ready to be compared with nodes.
pub struct PodFit<'a> {
    pod: ClassifiedPod<'a>,
    needs: Vec<(&'a str, u64)>,
    needs_unnamed_gpu: bool,
}

impl<'a> PodFit<'a> {
    /// Prepares a pod for comparison. `demand` is its total requests.
    pub fn new(input: &Input<'a>, demand: &'a Amounts, policy: &'a Policy, facts: Facts<'a>) -> Self {
        let pod = ClassifiedPod::new(input, policy, facts);
        // No node advertises these resources, because another scheduler, or DRA, makes sense of them.
        let is_translated = |name: &str| {
            (name.starts_with(catalog::DEVICE_CLASS_PREFIX) && !facts.nodes.shapes().any(|(node, _)| node.offers(name)))
                || (!pod.spec.has_default_scheduler()
                    && catalog::resource_kind(name, policy) == Some(ResourceKind::Companion))
        };
        let needs: Vec<_> = demand
            .iter()
            .map(|(name, amount)| (name.as_str(), *amount))
            .filter(|(name, _)| !is_translated(name))
            .collect();
        let needs_unnamed_gpu = !needs.iter().any(|(name, _)| catalog::is_gpu_resource(name, policy))
            && pod.non_exempt_containers().any(|container| container.has_gpu() && container.holding != Holding::Nvidia);
        Self { pod, needs, needs_unnamed_gpu }
    }

    /// The pod's namespace.
    pub fn namespace(&self) -> &'a str {
        self.pod.input.namespace
    }

    /// Whether the pod needs a GPU.
    pub fn is_gpu_pod(&self) -> bool {
        self.pod.is_gpu_pod()
    }

    /// The labels that the pod's node must have.
    pub fn node_selector(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.pod.node_selector()
    }

    /// Whether a taint may keep its nodes for others, so that this pod's author must not be told to tolerate it.
    pub fn is_reserved_for_others(&self, taint: &Taint) -> bool {
        !self.pod.policy.lists(taint) && may_belong_to_others(taint, self.namespace())
    }

    /// The resources that a node must advertise.
    pub fn needs(&self) -> impl Iterator<Item = &'a str> {
        self.needs.iter().map(|(name, _)| *name)
    }

    /// Returns what keeps the pod off a node, of which other pods take `used`. The list is empty if the pod fits.
    pub fn obstacles(&self, node: &'a Node, used: &Amounts) -> Vec<Obstacle<'a>> {
        let mut obstacles: Vec<_> = self.shortages(node, used).chain(self.taints(node)).collect();
        obstacles.extend(self.selection(node));
        obstacles.extend(self.missing_handler(node));
        if self.needs_unnamed_gpu && !node.is_gpu_node(self.pod.policy) {
            obstacles.push(Obstacle::NoGpu);
        }
        obstacles.sort();
        obstacles
    }

    /// The obstacle, if the node lacks the handler of the pod's RuntimeClass.
    pub fn missing_handler(&self, node: &Node) -> Option<Obstacle<'a>> {
        let class = self.pod.runtime_class()?;
        placement::lacks_handler(node, class).then_some(Obstacle::MissingHandler(&class.handler))
    }

    /// The obstacle, if the pod's selector or affinity rules the node out.
    pub fn selection(&self, node: &'a Node) -> Option<Obstacle<'a>> {
        match placement::unmet_label(self.pod.node_selector(), node) {
            Some((key, wanted)) => Some(Obstacle::Selector { key, wanted, found: node.label(key) }),
            None => (!placement::selects(&self.pod, node)).then_some(Obstacle::Affinity),
        }
    }

    /// Whether a taint keeps the scheduler from placing the pod.
    pub fn is_blocked_by(&self, taint: &Taint) -> bool {
        placement::is_blocked_by(&self.pod, taint)
    }

    fn taints(&self, node: &'a Node) -> impl Iterator<Item = Obstacle<'a>> {
        let cordon = || Taint { key: CORDON.into(), value: String::new(), effect: "NoSchedule".into() };
        let is_cordoned = node.shape().is_cordoned && self.is_blocked_by(&cordon());
        let blocking = node.shape().taints.iter().filter(|taint| self.is_blocked_by(taint));
        let taints = blocking.filter(move |taint| !(is_cordoned && taint.key == CORDON)).map(move |taint| {
            if is_passing_taint(taint, self.pod.policy) {
                return Obstacle::PassingTaint(taint);
            }
            let same_key = self.pod.tolerations().find(|toleration| toleration.key == &*taint.key);
            Obstacle::Taint { taint, near_miss: same_key.map(|own| toleration_mismatch::difference(own, taint).0) }
        });
        taints.chain(is_cordoned.then_some(Obstacle::Cordoned))
    }

    fn shortages(&self, node: &'a Node, used: &Amounts) -> impl Iterator<Item = Obstacle<'a>> {
        self.needs.iter().filter_map(move |&(resource, needed)| {
            Some(match placement::shortage(node, resource, needed, used.get(resource).copied().unwrap_or(0))? {
                Shortage::NotAdvertised => {
                    let policy = self.pod.policy;
                    let kind = catalog::resource_kind(resource, policy);
                    let is_nvidia = matches!(kind, Some(ResourceKind::Nvidia | ResourceKind::Koordinator));
                    Obstacle::NotAdvertised {
                        resource,
                        has_idle_card: is_nvidia && inventory::has_idle_card(node, policy),
                    }
                }
                Shortage::TooSmall { allocatable } => Obstacle::TooSmall { resource, needed, allocatable },
                Shortage::InUse => Obstacle::InUse { resource, needed },
            })
        })
    }
}
