//! `doctor` checks whether nodes, taints, the GPU stack, policies and the install agree with each other.

mod context;
mod daemon_sets;
mod fault;
mod install;
mod labels;
mod nodes;
mod policies;
mod pools;
mod report;
mod runtime;
mod suggest;
mod test_pod;

use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::registration::Registration;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::diagnose::stack::StackRole;
use context::DoctorContext;
use daemon_sets::StackDaemonSet;
pub use pools::Pool;
pub use report::DoctorReport;
pub use suggest::{Suggestion, suggest_policy};

/// Reads the cluster, and returns `doctor`'s report.
pub async fn run_doctor(options: &Options) -> Result<DoctorReport, DiagnoseError> {
    let (reader, snapshot) = (&options.reader, ClusterSnapshot::take(options).await?);
    let context = DoctorContext::new(&snapshot, options.namespace.as_deref());
    let installed = snapshot.registration.as_ref().map(Registration::is_installed);
    let mut report = DoctorReport { installed, not_seen: snapshot.gaps(), ..DoctorReport::default() };
    // Whatever could not be read is itself something that `doctor` examines.
    report.not_seen.all_may_hide_findings();

    if snapshot.nodes.is_some() {
        report.pools = Some(pools::read(reader, &context, &mut report.not_seen).await?);
    } else {
        report
            .not_seen
            .note_blind_spot("You may not list nodes, so pools, taints, GPUs and handlers were not checked.");
    }
    let stack = StackDaemonSet::list(reader).await?;
    let (is_stack_known, stack) = (stack.is_some(), stack.unwrap_or_default());
    if !is_stack_known {
        report
            .not_seen
            .note_blind_spot("You may not list the DaemonSets of all namespaces, so the GPU stack was not checked.");
    }

    install::check(reader, &snapshot, &mut report).await?;
    // A node whose GPUs are in ResourceSlices that cannot be read looks as if it offered none.
    let may_use_dra =
        !is_stack_known || stack.iter().any(|daemon_set| daemon_set.component.part == StackRole::DraDriver);
    if snapshot.dra_pools.is_some() || !may_use_dra {
        nodes::check_cards(&context, &mut report);
    }
    nodes::check_taints(&context, &mut report);
    daemon_sets::check(&context, &stack, &mut report);
    runtime::check(&context, &stack, &mut report);
    labels::check(&snapshot, &mut report);
    policies::check(&context, &mut report);
    Ok(report)
}
