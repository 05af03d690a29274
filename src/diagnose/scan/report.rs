//! What `scan` reports.

use serde::Serialize;

use super::exclusion::Exclusion;
use super::rule_counts::RuleCounts;
use crate::diagnose::owner::Workload;
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::report::Gaps;
use crate::diagnose::visibility::Leak;

/// The report of `scan`. It serializes as `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScanReport {
    /// The namespace that was scanned. `None` is all namespaces.
    pub namespace: Option<String>,
    pub gpu_nodes: Option<usize>,
    /// The workloads that leak, the worst first.
    pub workloads: Vec<ExposedWorkload>,
    pub set_apart: Vec<ExposedWorkload>,
    pub namespaces: Vec<NamespaceSummary>,
    pub not_seen: Gaps,
}

/// A workload of which some pods see GPUs that are not theirs.
#[derive(Serialize)]
pub struct ExposedWorkload {
    #[serde(flatten)]
    pub workload: Workload,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Exclusion>,
    pub pods: Vec<PlacedPod>,
    /// The workload's leaks, the worst first.
    pub leaks: Vec<ContainerLeak>,
}

/// A pod and its node.
#[derive(Serialize)]
pub struct PlacedPod {
    pub name: String,
    pub node: String,
}

/// One leak of one container, in any of a workload's pods.
#[derive(Serialize)]
pub struct ContainerLeak {
    pub container: String,
    #[serde(flatten)]
    pub leak: Leak,
    /// How many of the workload's pods have the leak.
    pub pods: usize,
}

/// What `enforce` would do in one namespace. Each number counts pods that have not finished.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceSummary {
    pub name: String,
    pub mode: EffectiveMode,
    pub policy: String,
    /// Whether the namespace is excluded, or would be by an install with the defaults, so that `enforce` would do
    /// nothing.
    #[serde(skip)]
    pub is_out_of_reach: bool,
    pub pods: u64,
    pub on_gpu_nodes: u64,
    pub leaking: u64,
    pub would_change: u64,
    pub would_deny: u64,
    pub changes: RuleCounts,
    pub denials: RuleCounts,
    /// The leaking pods that `enforce` has not seen, and whose replacements it will correct.
    pub need_restart: Vec<String>,
    /// The leaking pods whose replacements `enforce` will deny.
    pub need_fix_and_restart: Vec<String>,
}
