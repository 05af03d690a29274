//! A pod as rules see it.

use std::collections::{BTreeMap, HashSet};

use super::catalog::ResourceKind;
use super::classified_container::{ClassifiedContainer, Classifier, ContainerRole, Holding};
use super::facts::Facts;
use super::host_paths::HostPaths;
use super::input::{Creator, Input, Operation, Scope};
use super::node::Node;
use super::runtime_class::RuntimeClass;
use crate::k8s::{Metadata, Pod, PodSpec, Taint, Toleration, peak_requests};
use crate::policy::{Policy, PolicyTaint, Vendor};

/// A pod with its containers classified. Each mutation updates it, so that later rules see the pod as it will be
/// stored.
pub struct ClassifiedPod<'a> {
    pub input: Input<'a>,
    pub metadata: &'a Metadata<'a>,
    pub spec: &'a PodSpec<'a>,
    pub policy: &'a Policy,
    pub facts: Facts<'a>,
    /// The init, ordinary and ephemeral containers, in that order.
    pub containers: Vec<ClassifiedContainer<'a>>,
    pub added_tolerations: Vec<Toleration<'a>>,
    pub added_class: Option<&'a str>,
    is_gpu_pod: bool,
    pub has_amd_nodes: bool,
    pub host_paths: HostPaths<'a>,
}

impl<'a> ClassifiedPod<'a> {
    /// Classifies the pod of an input.
    pub fn new(input: &Input<'a>, policy: &'a Policy, facts: Facts<'a>) -> Self {
        let stored = input.stored_pod();
        let (metadata, spec): (&Metadata, &PodSpec) = (&stored.metadata, &stored.spec);
        let classifier = Classifier::new(input, policy, facts);

        let init = spec
            .init_containers
            .indexed()
            .map(|item| (item, if item.1.restarts_always() { ContainerRole::Sidecar } else { ContainerRole::Init }));
        let ordinary = spec.containers.indexed().map(|item| (item, ContainerRole::Ordinary));
        let ephemeral = input.pod.spec.ephemeral_containers.indexed().map(|item| (item, ContainerRole::Ephemeral));
        let containers: Vec<_> = (init.chain(ordinary).chain(ephemeral).enumerate())
            .map(|(position, ((index, container), role))| classifier.classify(container, role, index, position))
            .collect();

        Self {
            input: *input,
            metadata,
            spec,
            policy,
            facts,
            is_gpu_pod: containers.iter().any(ClassifiedContainer::has_gpu),
            containers,
            added_tolerations: Vec::new(),
            added_class: None,
            has_amd_nodes: facts.nodes.has_vendor(Vendor::Amd, policy),
            host_paths: HostPaths::new(spec),
        }
    }

    /// The pod as it was stored before an update, classified in the same way. `None` is an input that is no update.
    pub fn before_update(&self) -> Option<Self> {
        let old = self.old_pod()?;
        let input = Input { pod: old, operation: Operation::Update { old }, scope: Scope::Checks, ..self.input };
        Some(Self::new(&input, self.policy, self.facts))
    }

    fn old_pod(&self) -> Option<&'a Pod<'a>> {
        match self.input.operation {
            Operation::Create(_) | Operation::Running(_) => None,
            Operation::Update { old } | Operation::Debug { old } => Some(old),
        }
    }

    /// The containers that do not exist yet, and so can still be changed.
    pub fn new_containers(&self) -> impl Iterator<Item = &ClassifiedContainer<'a>> {
        let old = self.old_pod();
        let existing: HashSet<&str> =
            old.iter().flat_map(|old| old.spec.ephemeral_containers.iter()).map(|old| &*old.name).collect();
        self.containers.iter().filter(move |container| {
            old.is_none() || (container.role == ContainerRole::Ephemeral && !existing.contains(container.name()))
        })
    }

    /// The containers that hold this kind of GPU.
    pub fn holding(&self, holding: Holding) -> impl Iterator<Item = &ClassifiedContainer<'a>> {
        self.containers.iter().filter(move |container| container.holding == holding)
    }

    /// The containers that the policy does not let use GPUs freely.
    pub fn non_exempt_containers(&self) -> impl Iterator<Item = &ClassifiedContainer<'a>> {
        self.containers.iter().filter(|container| container.holding != Holding::Unrequested)
    }

    /// The containers of `spec.containers`, which a finding about the whole pod names.
    pub fn ordinary_containers(&self) -> impl Iterator<Item = &ClassifiedContainer<'a>> {
        self.containers.iter().filter(|container| container.role == ContainerRole::Ordinary)
    }

    /// Whether a container without a known GPU asks for what may be another vendor's: a resource with such a name, or
    /// a mount of AMD's compute device.
    pub fn may_use_unknown_gpu(&self, container: &ClassifiedContainer) -> bool {
        container.requested(ResourceKind::NamedLikeGpu).next().is_some() || self.amd_device_mount(container).is_some()
    }

    /// The index in `volumeMounts` at which a container mounts AMD's compute device from its node.
    pub fn amd_device_mount(&self, container: &ClassifiedContainer) -> Option<usize> {
        self.host_paths.mounted_by(container.spec).find(|(_, path)| path == "/dev/kfd").map(|(index, _)| index)
    }

    /// The most of each GPU resource that the pod holds at one time.
    pub fn peak_gpu_requests(&self) -> BTreeMap<&'a str, u64> {
        peak_requests(self.containers.iter().map(|one| (one.role == ContainerRole::Init, one.requested_gpus())))
    }

    /// Whether some container has a GPU.
    pub fn is_gpu_pod(&self) -> bool {
        self.is_gpu_pod
    }

    /// Whether one of the policy's taints reserves nodes for the GPUs that this pod holds.
    pub fn needs_toleration_for(&self, taint: &PolicyTaint) -> bool {
        let holds = |vendor| self.containers.iter().any(|container| container.vendors.contains(&vendor));
        self.is_gpu_pod && taint.vendor.is_none_or(holds)
    }

    /// Whether the DaemonSet controller creates the pod.
    pub fn is_daemon_set_pod(&self) -> bool {
        self.input.creator() == Some(Creator::DaemonSet)
    }

    /// The node that the pod's author chose. On a stored pod, `nodeName` is taken to be the scheduler's choice.
    pub fn pinned_node_name(&self) -> Option<&'a str> {
        Some(&*self.spec.node_name).filter(|name| !name.is_empty() && self.input.is_creation())
    }

    /// The node that the pod's author chose, if the cluster has it.
    pub fn pinned_node(&self) -> Option<&'a Node> {
        self.facts.node(self.pinned_node_name()?)
    }

    /// The pod's RuntimeClass, if it names one that exists.
    pub fn runtime_class(&self) -> Option<&'a RuntimeClass> {
        self.facts.runtime_class(self.added_class.unwrap_or(&self.spec.runtime_class_name))
    }

    /// The tolerations that the pod's RuntimeClass will add. The API server merges them into a new pod, so a stored pod
    /// has them already.
    pub fn class_tolerations(&self) -> &'a [Toleration<'a>] {
        self.runtime_class().filter(|_| self.input.is_creation()).map_or(&[], |class| &class.tolerations)
    }

    /// The pod's tolerations, including those that a mutation or its RuntimeClass adds.
    pub fn tolerations(&self) -> impl Iterator<Item = &Toleration<'a>> + Clone {
        self.spec.tolerations.iter().chain(&self.added_tolerations).chain(self.class_tolerations())
    }

    /// Whether any of the pod's tolerations matches the taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations().any(|toleration| toleration.tolerates(taint))
    }

    /// The labels that the pod's node must have, including those that its RuntimeClass asks for.
    pub fn node_selector(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let from_class = self.runtime_class().into_iter().flat_map(RuntimeClass::node_selector);
        self.spec.node_selector.iter().chain(from_class)
    }
}
