//! `doctor --probe` runs pods on one node of each GPU pool, to see which device files containers really get.

mod container_state;
mod pod_runner;
mod report;
mod target;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt, stream};

use super::context::DoctorContext;
use super::gpu_pods::GpuPods;
use crate::diagnose::client::ClusterReader;
use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::snapshot::ClusterSnapshot;
use pod_runner::PodRunner;
pub use report::{ProbeReport, ProbeResult, ProbeVerdict};
use target::ProbeTarget;

/// The most pods that exist at one time.
const PODS_AT_ONCE: usize = 8;

/// A probe whose nodes are chosen, and that has made no pod yet.
pub struct NodeProbe<'a> {
    reader: &'a ClusterReader,
    runner: PodRunner<'a>,
    targets: Vec<ProbeTarget>,
    report: ProbeReport,
}

impl<'a> NodeProbe<'a> {
    /// Chooses the nodes. `timeout` is how long each pod may take.
    pub async fn prepare(options: &'a Options, image: &'a str, timeout: Duration) -> Result<Self, DiagnoseError> {
        let (reader, snapshot) = (&options.reader, ClusterSnapshot::take(options).await?);
        let namespace = options.namespace.as_deref().unwrap_or(reader.default_namespace());
        let context = DoctorContext::new(&snapshot, Some(namespace));
        if snapshot.nodes.is_none() {
            return Err(DiagnoseError::NoAnswer("you may not list nodes, so none can be chosen for the probe".into()));
        } else if context.gpu_nodes.is_empty() {
            return Err(DiagnoseError::NoAnswer("no node has a GPU, so there is nothing to probe".into()));
        }
        let runner = PodRunner::new(reader, namespace, image, timeout);
        runner.check_rights().await?;
        let mut report = ProbeReport::new(namespace, image, snapshot.gaps());
        let gpu_pods = GpuPods::read(reader, &snapshot, &mut report.not_seen).await?;
        let targets = target::choose(&context, gpu_pods.as_ref(), &mut report.not_seen);
        Ok(Self { reader, runner, targets, report })
    }

    /// Runs the pods, and removes them. Once `interrupt` is ready it makes no more, and waits for none.
    pub async fn run(self, interrupt: impl Future<Output = ()>) -> ProbeReport {
        let Self { reader, runner, targets, mut report } = self;
        let (interrupt, start, finished) = (interrupt.shared(), Instant::now(), AtomicU64::new(0));
        let runs = stream::iter(targets.iter().enumerate()).map(async |(number, target)| {
            let run = runner.run(number, target, interrupt.clone()).await;
            finished.fetch_add(1, Ordering::Relaxed);
            (number, run)
        });
        let show_progress = async {
            loop {
                let what = format!("probe pods ({} s)", start.elapsed().as_secs());
                (reader.progress)(&what, finished.load(Ordering::Relaxed), targets.len() as u64);
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        };
        let mut runs: Vec<_> = tokio::select! {
            runs = runs.buffer_unordered(PODS_AT_ONCE).collect() => runs,
            never = show_progress => never,
        };
        runs.sort_by_key(|(number, _)| *number);
        report.is_interrupted = interrupt.now_or_never().is_some();
        report.add_runs(targets.into_iter().zip(runs.into_iter().map(|(_, run)| run)));
        report
    }
}
