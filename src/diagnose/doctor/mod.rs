//! `doctor` checks whether nodes, taints, the GPU stack, policies and the install agree with each other.

mod context;
mod daemon_sets;
mod examine;
mod fault;
mod gpu_pods;
mod install;
mod labels;
mod later_webhooks;
mod monitor_pass;
mod nodes;
mod policies;
mod pools;
mod probe;
mod report;
mod runtime;
mod suggest;
mod test_pod;

use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::snapshot::ClusterSnapshot;
use context::DoctorContext;
pub use fault::{Fault, FaultId};
use gpu_pods::GpuPods;
pub use monitor_pass::{MonitorPass, run_monitor_pass};
pub use pools::Pool;
pub use probe::{NodeProbe, ProbeReport, ProbeResult, ProbeVerdict};
pub use report::DoctorReport;
pub use suggest::{Suggestion, suggest_policy};

/// Reads the cluster, and returns `doctor`'s report.
pub async fn run_doctor(options: &Options) -> Result<DoctorReport, DiagnoseError> {
    let (reader, snapshot) = (&options.reader, ClusterSnapshot::take(options).await?);
    let context = DoctorContext::new(&snapshot, options.namespace.as_deref());
    let mut report = examine::examine(reader, &context).await?;
    if let Some(registration) = snapshot.registration.as_ref().filter(|registration| registration.is_installed()) {
        test_pod::check(reader, &snapshot, &install::look_at_server(registration), &mut report).await?;
        later_webhooks::check(reader, &mut report).await?;
    }
    if context.gpu_nodes.is_empty() {
        report.pools = snapshot.nodes.as_ref().map(|_| Vec::new());
        return Ok(report);
    }
    let gpu_pods = GpuPods::read(reader, &snapshot, &mut report.not_seen).await?;
    report.pools = Some(pools::read(reader, &context, gpu_pods.as_ref(), &mut report.not_seen).await?);
    report.notes.extend(gpu_pods.as_ref().and_then(|gpu_pods| gpu_pods.note(&snapshot)));
    report.unprotected_gpu_pods = gpu_pods.map(|gpu_pods| gpu_pods.unprotected);
    Ok(report)
}
