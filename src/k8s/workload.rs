//! The built-in kinds that hold a pod, and where each keeps it.

use strum::{EnumString, IntoStaticStr, VariantArray};

/// A built-in kind that holds a pod or a pod template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
pub enum WorkloadKind {
    Pod,
    PodTemplate,
    ReplicationController,
    Deployment,
    ReplicaSet,
    DaemonSet,
    StatefulSet,
    Job,
    CronJob,
}

impl WorkloadKind {
    /// The workload with this API group and kind. `None` is any other kind, such as a custom resource.
    pub fn of(group: &str, kind: &str) -> Option<Self> {
        kind.parse().ok().filter(|known: &Self| known.groups().contains(&group))
    }

    /// The workload that was meant, if a group and kind nearly name one. The groups of custom resources have a dot.
    pub fn correction(group: &str, kind: &str) -> Option<Self> {
        let meant = Self::VARIANTS.iter().copied().find(|known| known.name().eq_ignore_ascii_case(kind))?;
        (!group.contains('.') && Self::of(group, kind).is_none()).then_some(meant)
    }

    /// The kind as a manifest spells it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The API groups that have served the kind, today's first.
    pub fn groups(self) -> &'static [&'static str] {
        match self {
            Self::Pod | Self::PodTemplate | Self::ReplicationController => &[""],
            Self::Deployment | Self::ReplicaSet | Self::DaemonSet => &["apps", "extensions"],
            Self::StatefulSet => &["apps"],
            Self::Job | Self::CronJob => &["batch"],
        }
    }

    /// The kind's `apiVersion`.
    pub fn api_version(self) -> String {
        format!("{}/v1", self.groups()[0]).trim_start_matches('/').to_owned()
    }

    /// The kind as a URL spells it.
    pub fn plural(self) -> String {
        self.name().to_lowercase() + "s"
    }

    /// The JSON pointer of the pod template. It is empty for a Pod itself.
    pub fn template_pointer(self) -> &'static str {
        match self {
            Self::Pod => "",
            Self::PodTemplate => "/template",
            Self::CronJob => "/spec/jobTemplate/spec/template",
            Self::ReplicationController
            | Self::Deployment
            | Self::ReplicaSet
            | Self::DaemonSet
            | Self::StatefulSet
            | Self::Job => "/spec/template",
        }
    }
}
