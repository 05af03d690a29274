//! Which pods are on a node with GPUs.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::api::core::v1::Node;

use crate::cluster::{Kind, ReadError, Reader, UnlessForbidden};
use crate::diagnose::survey::Survey;
use crate::diagnose::usage::Usage;
use crate::diagnose::{Gaps, Inquiry};
use crate::engine::{Fleet, Host};
use crate::pod::StoredPod;

pub struct Hosts<'a> {
    survey: &'a Survey,
    /// The nodes that joined after the survey.
    late: Fleet,
    /// A pod's object outlives its node for a while, and nothing runs.
    gone: HashSet<String>,
    /// Without the right to list nodes, those that run a pod with an NVIDIA GPU are still known to have some.
    inferred: HashSet<String>,
}

impl<'a> Hosts<'a> {
    pub async fn new(inquiry: &Inquiry, survey: &'a Survey, gaps: &mut Gaps) -> Result<Self, ReadError> {
        let mut inferred = HashSet::new();
        if survey.fleet.is_none() {
            gaps.blind(
                "You may not list nodes, so only those that run one of these GPU pods are known to have GPUs. \
                 On the others, the route not-hidden is not reported.",
            );
            let namespace = inquiry.namespace.as_deref();
            let usage = Usage::read(&inquiry.reader, namespace, &survey.default.policy, &mut Gaps::default()).await?;
            let nvidia = usage.holders().filter(|holder| holder.resource.starts_with("nvidia.com/"));
            inferred.extend(nvidia.map(|holder| holder.node.clone()));
        }
        Ok(Self { survey, late: Fleet::default(), gone: HashSet::new(), inferred })
    }

    /// Reads the nodes of these pods that the survey did not have.
    pub async fn catch_up(
        &mut self,
        reader: &Reader,
        pods: &[StoredPod<'_>],
        gaps: &mut Gaps,
    ) -> Result<(), ReadError> {
        let Some(fleet) = &self.survey.fleet else { return Ok(()) };
        let is_new = |name: &&str| fleet.get(name).or(self.late.get(name)).is_none() && !self.gone.contains(*name);
        for name in pods.iter().filter_map(StoredPod::occupied_node).filter(is_new).collect::<BTreeSet<_>>() {
            match reader.get(&Kind::of::<Node>(None), name).await.unless_forbidden()? {
                Some(Some(node)) => self.late.insert(node),
                Some(None) => _ = self.gone.insert(name.to_owned()),
                None => _ = gaps.blind("You may not get nodes, so those that joined during the scan are unknown."),
            }
        }
        Ok(())
    }

    /// Nothing if it is on no node, or on one without GPUs.
    pub fn of(&self, stored: &StoredPod) -> Option<Host<'_>> {
        let node = stored.occupied_node().filter(|node| !self.gone.contains(*node))?;
        let policy = &self.survey.tenancy(&stored.pod.metadata.namespace).policy;
        match self.survey.machine(node).or_else(|| self.late.get(node)) {
            Some(machine) => machine.has_gpus(policy).then_some(Host::Known(machine)),
            None if self.inferred.contains(node) => Some(Host::GpuNode),
            None => Some(Host::Unknown),
        }
    }
}
