//! What `plan` reports.

use serde::Serialize;

use super::effects::Effects;
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::NamespaceInfo;
use crate::policy::{Mode, NamespaceAssignment};

/// The report of `plan`. It serializes as `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    /// The namespace that was planned. `None` is all namespaces.
    pub namespace: Option<String>,
    pub summary: PlanSummary,
    pub namespaces: Vec<NamespacePlan>,
    /// The namespaces that have workloads and are excluded from gpuveil.
    pub excluded: Vec<String>,
    pub notes: Vec<String>,
    pub not_seen: Gaps,
}

/// How many workloads have each outcome.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanSummary {
    pub workloads: u64,
    pub denied: u64,
    pub loses_gpu: u64,
    pub warned: u64,
    pub changed: u64,
    pub unchanged: u64,
    /// How many differ from today, if files were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differences: Option<DifferenceCounts>,
}

/// How many workloads have each `Difference`.
#[derive(Default, Serialize)]
pub struct DifferenceCounts {
    pub worse: u64,
    pub better: u64,
    pub other: u64,
}

impl PlanReport {
    /// Whether a workload is denied or loses a GPU or, if files were given, whether one gets worse.
    pub fn has_findings(&self) -> bool {
        let PlanSummary { denied, loses_gpu, differences, .. } = &self.summary;
        differences.as_ref().map_or(denied + loses_gpu, |counts| counts.worse) > 0
    }
}

/// The plan for one namespace.
#[derive(Serialize)]
pub struct NamespacePlan {
    pub name: String,
    #[serde(flatten)]
    pub setting: NamespaceSetting,
    /// The namespace's setting without the files, if some were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub today: Option<NamespaceSetting>,
    /// The workloads, the worst first.
    pub workloads: Vec<WorkloadPlan>,
}

/// A namespace's mode, and the name of its policy.
#[derive(PartialEq, Serialize)]
pub struct NamespaceSetting {
    pub mode: EffectiveMode,
    pub policy: String,
}

impl NamespaceSetting {
    /// The setting of a namespace.
    pub fn of(namespace_info: &NamespaceInfo) -> Self {
        Self { mode: namespace_info.mode, policy: namespace_info.policy_name.clone() }
    }

    /// Whether a namespace enforces, or will as soon as gpuveil is installed.
    pub fn enforces(namespace_info: &NamespaceInfo) -> bool {
        match namespace_info.mode {
            EffectiveMode::NotInstalled => {
                NamespaceAssignment::from_labels(&namespace_info.labels).mode == Some(Mode::Enforce)
            }
            mode => mode == EffectiveMode::Enforce,
        }
    }
}

/// The plan for one workload, which is a top owner or a pod that has none.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadPlan {
    pub kind: String,
    pub name: String,
    /// How many of the workload's pods have not finished.
    pub pods: u64,
    /// Whether a container runs on a GPU node with nothing that hides the GPUs, so that its image decides.
    pub may_use_gpus_by_image: bool,
    #[serde(flatten)]
    pub effects: Effects,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// The effects without the files, if some were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub today: Option<Box<Effects>>,
}

/// How the files change what happens to a workload. The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    /// The workload gains a denial, loses a GPU, or no longer has a node that could take it.
    Worse,
    /// The workload sheds one of those, and gains none.
    Better,
    /// Only the workload's mutations or other warnings differ.
    Other,
}
