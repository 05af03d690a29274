//! What the rules are asked: a pod, and what is being done to it.

use crate::k8s::{Pod, WorkloadKind};

/// One pod to evaluate, with the operation that brings it to us.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub pod: &'a Pod<'a>,
    /// The pod's namespace. It is empty for a manifest that names none.
    pub namespace: &'a str,
    pub operation: Operation<'a>,
    pub scope: Scope,
}

/// What is being done to the pod.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    /// A new pod, or a template, which stands for the pods that its controller will create.
    Create(Creator),
    /// An edit of a stored pod. Nothing is mutated, and only faults that the old pod did not have are reported.
    Update { old: &'a Pod<'a> },
    /// New ephemeral containers. The API server discards the rest of the request, so the rest is read from `old`.
    Debug { old: &'a Pod<'a> },
    /// A stored pod, judged as the one that would replace it. Its `nodeName` is taken to be the scheduler's choice.
    Running(Creator),
}

/// Who creates the pod. Owner references and annotations prove nothing alone: any author can write them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creator {
    DaemonSet,
    /// A node that reports a static pod, which runs whatever we answer.
    Kubelet,
    Anyone,
}

/// Which rules to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Only the mutations, with their warnings.
    Mutations,
    /// Only the checks, on a pod that can no longer be changed.
    Checks,
    /// The mutations, and then the checks on the pod as the mutations would leave it.
    Everything,
}

impl Creator {
    /// The creator of the pods of a built-in workload, which is its controller.
    pub fn of_template(kind: WorkloadKind) -> Self {
        if kind == WorkloadKind::DaemonSet { Self::DaemonSet } else { Self::Anyone }
    }

    /// The likely creator of a stored pod. Kubernetes does not record it, so the pod's own metadata is believed.
    pub fn of_stored(pod: &Pod) -> Self {
        if pod.metadata.is_mirror() {
            Self::Kubelet
        } else if pod.metadata.is_owned_by("DaemonSet") {
            Self::DaemonSet
        } else {
            Self::Anyone
        }
    }

    /// The creator of a new pod, from the user who sends the request.
    pub fn identify(username: &str, pod: &Pod) -> Self {
        // The second name is the controller manager's when it does not use service accounts.
        let runs_daemon_sets = matches!(
            username,
            "system:serviceaccount:kube-system:daemon-set-controller" | "system:kube-controller-manager"
        );
        if runs_daemon_sets && pod.metadata.is_owned_by("DaemonSet") {
            Self::DaemonSet
        } else if username.starts_with("system:node:") && pod.metadata.is_mirror() {
            Self::Kubelet
        } else {
            Self::Anyone
        }
    }
}

impl<'a> Input<'a> {
    /// The input for a pod that is stored already.
    pub fn running(pod: &'a Pod<'a>) -> Self {
        Self {
            pod,
            namespace: &pod.metadata.namespace,
            operation: Operation::Running(Creator::of_stored(pod)),
            scope: Scope::Everything,
        }
    }

    /// The input for a pod or a pod template in a manifest.
    pub fn template(pod: &'a Pod<'a>, namespace: &'a str, kind: WorkloadKind) -> Self {
        Self { pod, namespace, operation: Operation::Create(Creator::of_template(kind)), scope: Scope::Everything }
    }

    /// The pod from which everything but the ephemeral containers is read.
    pub fn stored_pod(&self) -> &'a Pod<'a> {
        match self.operation {
            Operation::Debug { old } => old,
            Operation::Create(_) | Operation::Update { .. } | Operation::Running(_) => self.pod,
        }
    }

    /// Who creates the pod. `None` is an edit, which is judged only on what it adds.
    pub fn creator(&self) -> Option<Creator> {
        match self.operation {
            Operation::Create(creator) | Operation::Running(creator) => Some(creator),
            Operation::Update { .. } | Operation::Debug { .. } => None,
        }
    }

    /// Whether the whole pod is judged, and not only what an edit adds.
    pub fn is_about_whole_pod(&self) -> bool {
        self.creator().is_some()
    }

    /// Whether the pod is stored already, and is judged outside admission.
    pub fn is_running(&self) -> bool {
        matches!(self.operation, Operation::Running(_))
    }

    /// Whether the pod is a kubelet's mirror pod, to which no rule applies.
    pub fn is_left_alone(&self) -> bool {
        self.creator() == Some(Creator::Kubelet)
    }

    /// Whether the pod is judged as a new one.
    pub fn is_creation(&self) -> bool {
        matches!(self.operation, Operation::Create(_))
    }

    /// Whether the operation brings containers that do not exist yet.
    pub fn has_new_containers(&self) -> bool {
        matches!(self.operation, Operation::Create(_) | Operation::Debug { .. })
    }

    /// Whether the operation lets us change the pod.
    pub fn allows_mutations(&self) -> bool {
        self.scope != Scope::Checks && !matches!(self.operation, Operation::Update { .. })
    }
}
