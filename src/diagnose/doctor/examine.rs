//! The checks that only read, which `doctor` and `monitor` share.

use super::context::DoctorContext;
use super::daemon_sets::{self, StackDaemonSet};
use super::report::DoctorReport;
use super::{install, labels, nodes, policies, runtime};
use crate::diagnose::client::{ClusterReader, ReadError};
use crate::diagnose::registration::Registration;
use crate::diagnose::stack::StackRole;

/// Finds the faults of the install, the nodes, the GPU stack, labels and policies. It lists no pods.
pub async fn examine(reader: &ClusterReader, context: &DoctorContext<'_>) -> Result<DoctorReport, ReadError> {
    let snapshot = context.snapshot;
    let installed = snapshot.registration.as_ref().map(Registration::is_installed);
    let mut report = DoctorReport { installed, not_seen: snapshot.gaps(), ..DoctorReport::default() };
    // Whatever could not be read is itself something that `doctor` examines.
    report.not_seen.all_may_hide_findings();
    if snapshot.nodes.is_none() {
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

    install::check(reader, snapshot, &mut report).await?;
    // A node whose GPUs are in ResourceSlices that cannot be read looks as if it offered none.
    let may_use_dra =
        !is_stack_known || stack.iter().any(|daemon_set| daemon_set.component.part == StackRole::DraDriver);
    if snapshot.dra_pools.is_some() || !may_use_dra {
        nodes::check_cards(context, &mut report);
    }
    nodes::check_taints(context, &mut report);
    daemon_sets::check(context, &stack, &mut report);
    runtime::check(context, &stack, &mut report);
    labels::check(snapshot, &mut report);
    policies::check(context, &mut report);
    Ok(report)
}
