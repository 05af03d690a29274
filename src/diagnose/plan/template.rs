//! The view of a built-in workload: its pod template, and whether it will make pods from it.

use serde::Deserialize;

use crate::k8s::{List, Mapping, Metadata, Pod, Text, WorkloadKind};

/// The kinds that make pods from a template. An owner comes before what it owns.
pub const TEMPLATE_KINDS: [WorkloadKind; 7] = [
    WorkloadKind::CronJob,
    WorkloadKind::Deployment,
    WorkloadKind::StatefulSet,
    WorkloadKind::DaemonSet,
    WorkloadKind::Job,
    WorkloadKind::ReplicaSet,
    WorkloadKind::ReplicationController,
];

/// An object of one of the `TEMPLATE_KINDS`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct StoredWorkload<'a> {
    pub metadata: Mapping<Metadata<'a>>,
    spec: WorkloadSpec<'a>,
    status: WorkloadStatus<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct WorkloadSpec<'a> {
    replicas: Option<u64>,
    template: Pod<'a>,
    job_template: Option<Box<StoredWorkload<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct WorkloadStatus<'a> {
    conditions: List<WorkloadCondition<'a>>,
    update_revision: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct WorkloadCondition<'a> {
    #[serde(rename = "type")]
    name: Text<'a>,
    status: Text<'a>,
}

impl<'a> StoredWorkload<'a> {
    /// The template of the workload's pods.
    pub fn template(&self) -> &Pod<'a> {
        self.spec.job_template.as_ref().map_or(&self.spec.template, |job| &job.spec.template)
    }

    /// Whether the workload will never make a pod again. One that is suspended or scaled to zero still can.
    pub fn is_over(&self, kind: WorkloadKind) -> bool {
        let has_finished =
            |one: &WorkloadCondition| matches!(&*one.name, "Complete" | "Failed") && one.status == "True";
        let is_old_revision = matches!(kind, WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController)
            && self.metadata.controller().is_some()
            && self.spec.replicas == Some(0);
        is_old_revision
            || !self.metadata.deletion_timestamp.is_empty()
            || self.status.conditions.iter().any(has_finished)
    }

    /// The label of the pods that were made from today's template, where older pods can stay on.
    pub fn revision_label(&self, kind: WorkloadKind) -> Option<(&'static str, String)> {
        let (key, value) = match kind {
            WorkloadKind::StatefulSet => ("controller-revision-hash", &*self.status.update_revision),
            WorkloadKind::DaemonSet => {
                ("pod-template-generation", self.metadata.annotations.get("deprecated.daemonset.template.generation")?)
            }
            _ => return None,
        };
        (!value.is_empty()).then(|| (key, value.to_owned()))
    }
}
