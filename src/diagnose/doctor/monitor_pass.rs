//! One pass of `monitor`: `scan` and `doctor` over one snapshot and one list of pods, reduced to counts.

use std::collections::BTreeMap;

use super::context::DoctorContext;
use super::examine::examine;
use super::fault::Fault;
use super::gpu_pods::GpuPods;
use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::report::Gaps;
use crate::diagnose::scan::{ExposedWorkload, scan_pods};
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::diagnose::visibility::Certainty;

/// What one pass found. Each map has only the namespaces whose count is above zero.
pub struct MonitorPass {
    /// The containers that leak, by the certainty of their surest leak, and then by namespace.
    pub leaking_containers: BTreeMap<Certainty, BTreeMap<String, u64>>,
    /// The leaking pods of enforcing namespaces that `enforce` has not seen.
    pub pods_needing_restart: BTreeMap<String, u64>,
    pub unprotected_gpu_pods: BTreeMap<String, u64>,
    pub faults: Vec<Fault>,
    /// The kinds of object that could not be read. A pass is whole if there is none.
    pub not_seen: Gaps,
    /// How many single objects could not be read, such as the Secrets that pods take variables from.
    pub unread_objects: u64,
}

/// Reads the cluster once. Unlike `doctor` it sends no dry-run pod, which would need the right to create pods.
pub async fn run_monitor_pass(options: &Options) -> Result<MonitorPass, DiagnoseError> {
    let snapshot = ClusterSnapshot::take(options).await?;
    let doctor = examine(&options.reader, &DoctorContext::new(&snapshot, options.namespace.as_deref())).await?;
    let mut gpu_pods = GpuPods::default();
    let scan = scan_pods(options, &snapshot, |stored| gpu_pods.add(stored, &snapshot)).await?;

    let mut leaking_containers = BTreeMap::new();
    scan.workloads.iter().for_each(|exposed| count_containers(exposed, &mut leaking_containers));
    let needing_restart = scan.namespaces.into_iter().map(|summary| {
        let pods = summary.need_restart.len() + summary.need_fix_and_restart.len();
        (summary.name, pods as u64)
    });
    Ok(MonitorPass {
        leaking_containers,
        pods_needing_restart: needing_restart.filter(|(_, pods)| *pods > 0).collect(),
        unprotected_gpu_pods: gpu_pods.unprotected,
        faults: doctor.faults,
        not_seen: doctor.not_seen,
        unread_objects: scan.not_seen.iter().map(|gap| gap.objects.len() as u64).sum(),
    })
}

/// A container that leaks by several routes counts once. The leaks come with the surest first.
fn count_containers(exposed: &ExposedWorkload, totals: &mut BTreeMap<Certainty, BTreeMap<String, u64>>) {
    let mut uncounted_pods = BTreeMap::new();
    for found in &exposed.leaks {
        let uncounted = uncounted_pods.entry(&found.container).or_insert(exposed.pods.len());
        let pods = found.pods.min(*uncounted);
        *uncounted -= pods;
        if pods > 0 {
            let by_namespace = totals.entry(found.leak.certainty).or_default();
            *by_namespace.entry(exposed.workload.namespace.clone()).or_default() += pods as u64;
        }
    }
}
