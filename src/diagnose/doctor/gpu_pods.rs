//! The pods that hold GPUs, counted by node and by namespace.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::Pod;

use crate::diagnose::client::{ClusterReader, Collection, Page, ReadError, UnlessForbidden};
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::diagnose::stored_pod::StoredPod;
use crate::gpu::{ClassifiedContainer, ClassifiedPod, Facts, Holding, Input};
use crate::policy::{Mode, NamespaceAssignment};
use crate::text::listed;

/// What the GPU pods that are on nodes add up to.
#[derive(Default)]
pub struct GpuPods {
    /// How much of each GPU resource is in use, by node.
    in_use: HashMap<String, BTreeMap<String, u64>>,
    /// How many GPU pods run in each namespace that could enforce and does not.
    pub unprotected: BTreeMap<String, u64>,
}

impl GpuPods {
    /// Lists the pods of all namespaces. `None` means that the user may not.
    pub async fn read(
        reader: &ClusterReader,
        snapshot: &ClusterSnapshot,
        gaps: &mut Gaps,
    ) -> Result<Option<Self>, ReadError> {
        let mut this = Self::default();
        let add = async |page: &Page| {
            for item in page {
                match serde_json::from_str(item.get()) {
                    Ok(stored) => this.add(&stored, snapshot),
                    Err(_) => gaps.unreadable_pod(item),
                }
            }
            Ok(())
        };
        Ok(reader.pages(&Collection::of::<Pod>(None), add).await.unless_forbidden()?.map(|()| this))
    }

    /// Counts one pod, if it holds a GPU.
    pub fn add(&mut self, stored: &StoredPod, snapshot: &ClusterSnapshot) {
        let namespace = &*stored.pod.metadata.namespace;
        let namespace_info = snapshot.namespace_info(namespace);
        // Claims are not looked up, so only the node tells a claim for a GPU from one for another device.
        let node = stored.occupied_node().and_then(|name| snapshot.node(name));
        let Some(node) = node.filter(|node| node.is_gpu_node(&namespace_info.policy)) else { return };
        let facts = snapshot.facts(Facts::NONE.answers);
        let pod = ClassifiedPod::new(&Input::running(&stored.pod), &namespace_info.policy, facts);
        if !pod.containers.iter().any(is_allocated_a_gpu) {
            return;
        }
        let in_use = self.in_use.entry(node.name().to_owned()).or_default();
        for (resource, count) in pod.peak_gpu_requests() {
            let total = in_use.entry(resource.to_owned()).or_default();
            *total = total.saturating_add(count);
        }
        let could_enforce = !namespace_info.is_excluded(namespace)
            && snapshot.namespaces.as_ref().is_some_and(|all| all.contains_key(namespace));
        if could_enforce && !matches!(namespace_info.mode, EffectiveMode::Enforce | EffectiveMode::Unknown) {
            *self.unprotected.entry(namespace.to_owned()).or_default() += 1;
        }
    }

    /// How much of a GPU resource the pods on a node hold.
    pub fn in_use(&self, node: &str, resource: &str) -> u64 {
        self.in_use.get(node).and_then(|in_use| in_use.get(resource)).copied().unwrap_or(0)
    }

    /// The note that names the namespaces which run GPU pods and have not opted in, those with the most pods first.
    pub fn note(&self, snapshot: &ClusterSnapshot) -> Option<String> {
        let has_opted_in = |namespace: &str| {
            let namespace_info = snapshot.namespace_info(namespace);
            let mode = NamespaceAssignment::from_labels(&namespace_info.labels).mode;
            namespace_info.is_opted_in() || matches!(mode, Some(Mode::Audit | Mode::Enforce))
        };
        let mut namespaces: Vec<_> = self.unprotected.iter().filter(|(name, _)| !has_opted_in(name)).collect();
        namespaces.sort_by_key(|(_, pods)| std::cmp::Reverse(**pods));
        let (first, _) = namespaces.first()?;
        Some(format!(
            "GPU pods run in namespaces that have not opted in: {}. To see what enforce would do: gpuveil plan -n {first}",
            listed(namespaces.iter().map(|(name, _)| name), 10)
        ))
    }
}

/// An agent that the policy lets use GPUs without a request is no GPU workload.
fn is_allocated_a_gpu(container: &ClassifiedContainer) -> bool {
    container.has_gpu() && (container.holding != Holding::Unrequested || container.requested_gpus().next().is_some())
}
