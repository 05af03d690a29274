//! Which pods are on a node with GPUs.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::api::core::v1 as api;

use crate::diagnose::client::{ClusterReader, Collection, ReadError, UnlessForbidden};
use crate::diagnose::command::Options;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::diagnose::stored_pod::StoredPod;
use crate::diagnose::usage::Usage;
use crate::diagnose::visibility::PodLocation;
use crate::gpu::NodeIndex;

/// Tells for each pod whether its node has GPUs.
pub struct PodLocator<'a> {
    snapshot: &'a ClusterSnapshot,
    /// The nodes that joined after the snapshot was taken.
    late: NodeIndex,
    /// The nodes that no longer exist. A pod's object outlives its node for a while, but nothing runs.
    gone: HashSet<String>,
    /// The nodes that run a pod with an NVIDIA GPU. They are known to have GPUs even without the right to list nodes.
    inferred: HashSet<String>,
}

impl<'a> PodLocator<'a> {
    /// Starts from the snapshot's nodes, or from the GPU pods if nodes could not be listed.
    pub async fn new(options: &Options, snapshot: &'a ClusterSnapshot, gaps: &mut Gaps) -> Result<Self, ReadError> {
        let mut inferred = HashSet::new();
        if snapshot.nodes.is_none() {
            gaps.note_blind_spot(
                "You may not list nodes, so only those that run one of these GPU pods are known to have GPUs. \
                 On the others, the route not-hidden is not reported.",
            );
            let namespace = options.namespace.as_deref();
            let usage = Usage::read(&options.reader, namespace, &snapshot.default.policy, &mut Gaps::default()).await?;
            let nvidia = usage.holders().filter(|holder| holder.resource.starts_with("nvidia.com/"));
            inferred.extend(nvidia.map(|holder| holder.node.clone()));
        }
        Ok(Self { snapshot, late: NodeIndex::default(), gone: HashSet::new(), inferred })
    }

    /// Reads the nodes of these pods that the snapshot does not have.
    pub async fn catch_up(
        &mut self,
        reader: &ClusterReader,
        pods: &[StoredPod<'_>],
        gaps: &mut Gaps,
    ) -> Result<(), ReadError> {
        let Some(nodes) = &self.snapshot.nodes else { return Ok(()) };
        let is_new = |name: &&str| nodes.get(name).or(self.late.get(name)).is_none() && !self.gone.contains(*name);
        for name in pods.iter().filter_map(StoredPod::occupied_node).filter(is_new).collect::<BTreeSet<_>>() {
            match reader.get::<api::Node>(&Collection::of::<api::Node>(None), name).await.unless_forbidden()? {
                Some(Some(node)) => self.late.insert(node.into()),
                Some(None) => _ = self.gone.insert(name.to_owned()),
                None => {
                    _ = gaps.note_blind_spot("You may not get nodes, so those that joined during the scan are unknown.")
                }
            }
        }
        Ok(())
    }

    /// Where a pod runs. `None` means that it is on no node, or on one without GPUs.
    pub fn of(&self, stored: &StoredPod) -> Option<PodLocation<'_>> {
        let name = stored.occupied_node().filter(|name| !self.gone.contains(*name))?;
        let policy = &self.snapshot.namespace_info(&stored.pod.metadata.namespace).policy;
        match self.snapshot.node(name).or_else(|| self.late.get(name)) {
            Some(node) => node.is_gpu_node(policy).then_some(PodLocation::Known(node)),
            None if self.inferred.contains(name) => Some(PodLocation::GpuNode),
            None => Some(PodLocation::Unknown),
        }
    }
}
