//! `scan` finds the running containers that can see GPUs which are not theirs.

mod exclusion;
mod locations;
mod report;
mod rule_counts;
mod tally;

use k8s_openapi::api::core::v1::Pod;

use crate::diagnose::client::{Collection, Page};
use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::references::{PodQuery, References};
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::diagnose::stored_pod::StoredPod;
use crate::gpu::Node;
pub use exclusion::Exclusion;
use locations::PodLocator;
pub use report::{ExposedWorkload, NamespaceSummary, ScanReport};
pub use rule_counts::RuleCounts;
use tally::ScanTally;

/// Reads the cluster's pods, and returns `scan`'s report.
pub async fn run_scan(options: &Options) -> Result<ScanReport, DiagnoseError> {
    scan_pods(options, &ClusterSnapshot::take(options).await?, |_| {}).await
}

/// Scans against a snapshot that the caller has taken, and shows each unfinished pod to `observe`.
pub async fn scan_pods(
    options: &Options,
    snapshot: &ClusterSnapshot,
    mut observe: impl FnMut(&StoredPod),
) -> Result<ScanReport, DiagnoseError> {
    let (reader, namespace) = (&options.reader, options.namespace.as_deref());
    let mut gaps = snapshot.gaps();
    let mut locator = PodLocator::new(options, snapshot, &mut gaps).await?;
    let (mut references, mut tally) = (References::default(), ScanTally::default());

    let evaluate = async |page: &Page| {
        let pods = page.iter().filter_map(|item| {
            serde_json::from_str::<StoredPod>(item.get()).inspect_err(|_| gaps.unreadable_pod(item)).ok()
        });
        let pods: Vec<_> = pods.filter(|stored| !stored.status.has_finished()).collect();
        pods.iter().for_each(&mut observe);
        locator.catch_up(reader, &pods, &mut gaps).await?;
        let queries: Vec<_> = pods.iter().map(|stored| PodQuery::stored(&stored.pod, locator.of(stored))).collect();
        references.read(reader, snapshot, &queries, &mut gaps).await?;
        for (stored, query) in pods.iter().zip(&queries) {
            let (verdict, container_visibility) =
                (references.verdict(snapshot, query), references.container_visibility(snapshot, query));
            tally.add(
                stored,
                query.location,
                snapshot.namespace_info(query.input.namespace),
                &verdict,
                container_visibility,
            );
        }
        queries.last().inspect(|query| references.keep_only(query.input.namespace));
        Ok(())
    };
    reader.pages(&Collection::of::<Pod>(namespace), evaluate).await?;

    let has_gpus = |node: &&Node| node.is_gpu_node(&snapshot.selected_namespace_info(namespace).policy);
    let gpu_nodes = snapshot.nodes.as_ref().map(|nodes| nodes.iter().filter(has_gpus).count());
    Ok(tally.finish(options.namespace.clone(), gpu_nodes, gaps))
}
