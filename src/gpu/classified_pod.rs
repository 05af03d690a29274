//! A pod as rules see it: its containers classified, and the changes so far taken as made.

use std::collections::HashSet;

use super::classified_container::{ClassifiedContainer, Classifier, ContainerRole, Holding};
use super::facts::Facts;
use super::host_paths::HostPaths;
use super::input::{Creator, Input, Operation, Scope};
use super::node::Node;
use super::runtime_class::RuntimeClass;
use crate::k8s::{Metadata, Pod, PodSpec, Taint, Toleration};
use crate::policy::{Policy, Vendor};

pub struct ClassifiedPod<'a> {
    pub input: Input<'a>,
    pub metadata: &'a Metadata<'a>,
    pub spec: &'a PodSpec<'a>,
    pub policy: &'a Policy,
    pub facts: Facts<'a>,
    /// Init, ordinary and ephemeral containers, in that order.
    pub containers: Vec<ClassifiedContainer<'a>>,
    pub added_tolerations: Vec<Toleration<'a>>,
    pub added_class: Option<&'a str>,
    is_gpu_pod: bool,
    pub has_amd_nodes: bool,
    pub host_paths: HostPaths<'a>,
}

impl<'a> ClassifiedPod<'a> {
    pub fn new(input: &Input<'a>, policy: &'a Policy, facts: Facts<'a>) -> Self {
        let stored = input.stored_pod();
        let (metadata, spec): (&Metadata, &PodSpec) = (&stored.metadata, &stored.spec);
        let is_pinned = input.is_creation() && !spec.node_name.is_empty();
        let classifier = Classifier::new(metadata, spec, is_pinned, policy, facts);

        let init = spec
            .init_containers
            .indexed()
            .map(|item| (item, if item.1.restarts_always() { ContainerRole::Sidecar } else { ContainerRole::Init }));
        let ordinary = spec.containers.indexed().map(|item| (item, ContainerRole::Ordinary));
        let ephemeral = input.pod.spec.ephemeral_containers.indexed().map(|item| (item, ContainerRole::Ephemeral));
        let containers: Vec<_> = (init.chain(ordinary).chain(ephemeral).enumerate())
            .map(|(place, ((index, container), role))| classifier.classify(container, role, index, place))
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

    /// The pod as it was stored, to be judged the same way.
    pub fn before_update(&self) -> Option<Self> {
        let old = self.old_pod()?;
        let input = Input { pod: old, operation: Operation::Update { old }, scope: Scope::Checks };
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

    pub fn holding(&self, holding: Holding) -> impl Iterator<Item = &ClassifiedContainer<'a>> {
        self.containers.iter().filter(move |container| container.holding == holding)
    }

    /// The containers that the policy does not let use GPUs freely.
    pub fn restricted(&self) -> impl Iterator<Item = &ClassifiedContainer<'a>> {
        self.containers.iter().filter(|container| container.holding != Holding::Unrequested)
    }

    /// The containers to name in a finding about the whole pod.
    pub fn ordinary(&self) -> impl Iterator<Item = &ClassifiedContainer<'a>> {
        self.containers.iter().filter(|container| container.role == ContainerRole::Ordinary)
    }

    pub fn is_gpu_pod(&self) -> bool {
        self.is_gpu_pod
    }

    pub fn is_daemon_set_pod(&self) -> bool {
        self.input.creator() == Some(Creator::DaemonSet)
    }

    /// The node that the pod's author chose. On a stored pod, `nodeName` is taken to be the scheduler's choice.
    pub fn pinned_node_name(&self) -> Option<&'a str> {
        Some(&*self.spec.node_name).filter(|name| !name.is_empty() && self.input.is_creation())
    }

    pub fn pinned_node(&self) -> Option<&'a Node> {
        self.facts.node(self.pinned_node_name()?)
    }

    pub fn runtime_class(&self) -> Option<&'a RuntimeClass> {
        self.facts.runtime_class(self.added_class.unwrap_or(&self.spec.runtime_class_name))
    }

    /// Those of its RuntimeClass. The API server merges them into a new pod, so a stored one has them already.
    pub fn class_tolerations(&self) -> &'a [Toleration<'a>] {
        self.runtime_class().filter(|_| self.input.is_creation()).map_or(&[], |class| &class.tolerations)
    }

    pub fn tolerations(&self) -> impl Iterator<Item = &Toleration<'a>> + Clone {
        self.spec.tolerations.iter().chain(&self.added_tolerations).chain(self.class_tolerations())
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations().any(|toleration| toleration.tolerates(taint))
    }

    /// With that of its RuntimeClass.
    pub fn node_selector(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let from_class = self.runtime_class().into_iter().flat_map(RuntimeClass::node_selector);
        self.spec.node_selector.iter().chain(from_class)
    }
}
