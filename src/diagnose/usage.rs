//! What the pods that are on each node take of it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use serde::Serialize;
use serde_json::Value;

use super::client::{ClusterReader, Collection, Page, ReadError};
use super::report::Gaps;
use super::scheduling::{Amounts, Scheduling};
use super::snapshot::ClusterSnapshot;
use crate::gpu::is_gpu_resource;
use crate::policy::Policy;

/// What the pods on each node take, by the node's name.
#[derive(Default)]
pub struct Usage(BTreeMap<String, NodeUsage>);

/// What the pods on one node take.
#[derive(Default)]
pub struct NodeUsage {
    pub used: Amounts,
    pub holders: Vec<GpuHolder>,
}

/// A pod's share of one GPU resource.
#[derive(Clone, Debug, Serialize)]
pub struct GpuHolder {
    pub namespace: String,
    pub pod: String,
    pub node: String,
    pub resource: String,
    pub count: u64,
}

static IDLE: NodeUsage = NodeUsage { used: Amounts::new(), holders: Vec::new() };

impl Usage {
    /// Lists the pods that take up room on nodes, and adds up their requests.
    pub async fn read(
        reader: &ClusterReader,
        namespace: Option<&str>,
        policy: &Policy,
        gaps: &mut Gaps,
    ) -> Result<Self, ReadError> {
        let mut usage = Self::default();
        let add = async |page: &Page| {
            for item in page {
                if usage.add(item.get(), policy).is_err() {
                    gaps.unreadable_pod(item);
                }
            }
            Ok(())
        };
        reader.pages(&Collection::of::<Pod>(namespace), add).await?;
        Ok(usage)
    }

    fn add(&mut self, json: &str, policy: &Policy) -> serde_json::Result<()> {
        let pod: Scheduling = serde_json::from_str(json)?;
        let Some(node) = pod.status.occupied_node(&pod.spec.node_name) else { return Ok(()) };
        let (load, metadata) = (self.0.entry(node.to_owned()).or_default(), &pod.metadata);
        for (resource, count) in pod.requests() {
            if is_gpu_resource(&resource, policy) {
                let [namespace, pod, node] = [&*metadata.namespace, &metadata.name, node].map(str::to_owned);
                load.holders.push(GpuHolder { namespace, pod, node, resource: resource.clone(), count });
            }
            let used = load.used.entry(resource).or_default();
            *used = used.saturating_add(count);
        }
        Ok(())
    }

    /// The pods that hold GPUs, on any node.
    pub fn holders(&self) -> impl Iterator<Item = &GpuHolder> {
        self.0.values().flat_map(|load| &load.holders)
    }

    /// What is taken of one node.
    pub fn of(&self, node: &str) -> &NodeUsage {
        self.0.get(node).unwrap_or(&IDLE)
    }
}

/// Counts the devices that claims hold, by node and driver.
pub async fn claimed_devices<'a>(
    reader: &ClusterReader,
    snapshot: &'a ClusterSnapshot,
) -> Result<BTreeMap<&'a str, Amounts>, ReadError> {
    let mut claimed: BTreeMap<_, Amounts> = BTreeMap::new();
    let Some(pools) = snapshot.dra_pools.as_ref().filter(|pools| !pools.is_empty()) else { return Ok(claimed) };
    let count = |claim: Value| {
        for device in claim["status"]["allocation"]["devices"]["results"].as_array().into_iter().flatten() {
            let [driver, pool] = ["driver", "pool"].map(|field| device[field].as_str().unwrap_or_default().to_owned());
            if let Some(node) = pools.get(&(driver.clone(), pool)).filter(|_| device["adminAccess"] != true) {
                *claimed.entry(node.as_str()).or_default().entry(driver).or_default() += 1;
            }
        }
    };
    reader.each(&Collection::dra("resourceclaims"), count).await?;
    Ok(claimed)
}
