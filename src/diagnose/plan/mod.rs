//! `plan` names the workloads that `enforce` would deny, or take a GPU from.

mod effects;
mod overlay;
mod planner;
mod replacement;
mod report;
mod suggest;
mod tally;
mod template;

use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::snapshot::ClusterSnapshot;
pub use effects::{Outcome, PlannedFinding};
pub use overlay::Overlay;
use planner::Planner;
pub use report::{Difference, NamespacePlan, NamespaceSetting, PlanReport, WorkloadPlan};
pub use suggest::SuggestedExceptions;

/// Reads the cluster's workloads and pods, and returns `plan`'s report. With an overlay, the report has what differs
/// from today.
pub async fn run_plan(options: &Options, overlay: Option<&Overlay>) -> Result<PlanReport, DiagnoseError> {
    let mut report = plan(options, &ClusterSnapshot::take(options).await?, overlay).await?;
    for namespace in &mut report.namespaces {
        namespace.workloads.retain(|workload| match overlay {
            Some(_) => workload.difference.is_some(),
            None => workload.effects.outcome != Outcome::Unchanged,
        });
    }
    Ok(report)
}

/// Reads the cluster's workloads and pods, and returns its policies with the exceptions that would admit them.
pub async fn suggest_plan_exceptions(
    options: &Options,
    overlay: Option<&Overlay>,
) -> Result<SuggestedExceptions, DiagnoseError> {
    let snapshot = ClusterSnapshot::take(options).await?;
    if snapshot.policies.is_none() || snapshot.namespaces.is_none() {
        let cause = "you may not read namespaces or GpuPolicies, so it is not known which policy to add exceptions to";
        return Err(DiagnoseError::NoAnswer(cause.into()));
    }
    suggest::from_report(&options.reader, plan(options, &snapshot, overlay).await?, overlay).await
}

async fn plan(
    options: &Options,
    snapshot: &ClusterSnapshot,
    overlay: Option<&Overlay>,
) -> Result<PlanReport, DiagnoseError> {
    let Some(overlay) = overlay else { return Ok(Planner::new(options, snapshot, None).run().await?) };
    let proposed = overlay.apply(&options.reader, snapshot).await?;
    let report = Planner::new(options, &proposed, Some(snapshot)).run().await?;
    Ok(PlanReport { notes: overlay.unused(&proposed), ..report })
}
