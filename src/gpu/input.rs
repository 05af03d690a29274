//! What the engine is asked.

use crate::k8s::{Pod, WorkloadKind};

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub pod: &'a Pod<'a>,
    pub operation: Operation<'a>,
    pub scope: Scope,
}

#[derive(Clone, Copy)]
pub enum Operation<'a> {
    /// A new pod, or a template, which stands for the pods that its controller will create.
    Create(Creator),
    /// An edit of a stored pod. Nothing is changed, and only what the old pod lacked is found.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The changes and their warnings.
    Changes,
    /// The checks, on a pod that can no longer be changed.
    Checks,
    /// The changes, then the checks on the pod as they would leave it.
    Everything,
}

impl Creator {
    /// The controller of a built-in workload.
    pub fn of_template(kind: WorkloadKind) -> Self {
        if kind == WorkloadKind::DaemonSet { Self::DaemonSet } else { Self::Anyone }
    }

    /// Who created a stored pod is not recorded, so its own word is taken.
    pub fn of_stored(pod: &Pod) -> Self {
        if pod.metadata.is_mirror() {
            Self::Kubelet
        } else if pod.metadata.is_owned_by("DaemonSet") {
            Self::DaemonSet
        } else {
            Self::Anyone
        }
    }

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
    pub fn running(pod: &'a Pod<'a>) -> Self {
        Self { pod, operation: Operation::Running(Creator::of_stored(pod)), scope: Scope::Everything }
    }

    pub fn template(pod: &'a Pod<'a>, kind: WorkloadKind) -> Self {
        Self { pod, operation: Operation::Create(Creator::of_template(kind)), scope: Scope::Everything }
    }

    /// Where everything but the ephemeral containers is read from.
    pub fn stored_pod(&self) -> &'a Pod<'a> {
        match self.operation {
            Operation::Debug { old } => old,
            Operation::Create(_) | Operation::Update { .. } | Operation::Running(_) => self.pod,
        }
    }

    /// Nothing for an edit, which is judged only on what it adds.
    pub fn creator(&self) -> Option<Creator> {
        match self.operation {
            Operation::Create(creator) | Operation::Running(creator) => Some(creator),
            Operation::Update { .. } | Operation::Debug { .. } => None,
        }
    }

    pub fn is_about_whole_pod(&self) -> bool {
        self.creator().is_some()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.operation, Operation::Running(_))
    }

    pub fn is_left_alone(&self) -> bool {
        self.creator() == Some(Creator::Kubelet)
    }

    pub fn is_creation(&self) -> bool {
        matches!(self.operation, Operation::Create(_))
    }

    pub fn makes_changes(&self) -> bool {
        self.scope != Scope::Checks && !matches!(self.operation, Operation::Update { .. })
    }
}
