//! What `scan`, `plan`, `explain` and `doctor` find out. They read a cluster, and leave the judging of pods to `rules`.

mod client;
mod command;
pub mod doctor;
mod explain;
mod fit;
mod inventory;
mod owner;
mod owner_index;
mod plan;
mod references;
mod registration;
mod report;
mod scan;
mod scheduling;
mod snapshot;
mod stack;
mod stored_pod;
mod taints;
mod usage;
mod visibility;

pub use client::{ClusterIdentity, ClusterReader, ConnectionOptions};
pub use command::{DiagnoseError, Options};
pub use doctor::{DoctorReport, Pool, Suggestion, run_doctor, suggest_policy};
pub use explain::{
    Cause, Explanation, NodeGroup, ObjectName, Placement, PodExplanation, WorkloadExplanation, run_explain,
};
pub use owner::Workload;
pub use plan::{
    Difference, NamespacePlan, NamespaceSetting, Outcome, Overlay, PlanReport, PlannedFinding, SuggestedExceptions,
    WorkloadPlan, run_plan, suggest_plan_exceptions,
};
pub use registration::EffectiveMode;
pub use report::Gaps;
pub use scan::{Exclusion, ExposedWorkload, NamespaceSummary, RuleCounts, ScanReport, run_scan};
pub use visibility::{
    Certainty, ContainerVisibility, Leak, PodLocation, Route, Visibility, container_visibility, variable_sources,
};
