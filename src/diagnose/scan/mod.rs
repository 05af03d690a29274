//! `scan`: the running containers that can see GPUs which are not theirs.

mod apart;
mod tally;

use std::collections::HashSet;

use k8s_openapi::api::core::v1::Pod;

pub use apart::Apart;
pub use tally::{ContainerLeak, Exposed, NamespaceSummary, Report};

use super::references::{Case, References};
use super::survey::Survey;
use super::usage::Usage;
use super::{Error, Gaps, Inquiry};
use crate::cluster::{Kind, Page, ReadError};
use crate::engine::{Host, Machine};
use crate::pod::StoredPod;
use tally::Tally;

pub async fn run(inquiry: &Inquiry) -> Result<Report, Error> {
    let (reader, namespace) = (&inquiry.reader, inquiry.namespace.as_deref());
    let survey = Survey::take(inquiry).await?;
    let mut gaps = survey.gaps();
    let hosts = Hosts { survey: &survey, inferred: infer_gpu_nodes(inquiry, &survey, &mut gaps).await? };
    let (mut references, mut tally) = (References::default(), Tally::default());

    let judge = async |page: &Page| {
        let pods = page.iter().filter_map(|item| {
            serde_json::from_str::<StoredPod>(item.get()).inspect_err(|_| gaps.unreadable_pod(item)).ok()
        });
        let pods: Vec<_> = pods.filter(|stored| !stored.has_finished()).collect();
        let cases: Vec<_> = pods.iter().map(|stored| Case::stored(&stored.pod, hosts.of(stored))).collect();
        references.read(reader, &survey, &cases, &mut gaps).await?;
        for (stored, case) in pods.iter().zip(&cases) {
            if matches!(case.host, Some(Host::Unknown)) && survey.fleet.is_some() {
                let gap = gaps.blind("The nodes of these pods do not exist, or joined during the scan:");
                gap.objects.push(format!("{}/{}", case.namespace, &*stored.pod.metadata.name));
            }
            let (verdict, sights) = (references.verdict(&survey, case), references.sights(&survey, case));
            tally.add(stored, case.host, survey.tenancy(case.namespace), &verdict, sights);
        }
        cases.last().inspect(|case| references.keep_only(case.namespace));
        Ok(())
    };
    reader.pages(&Kind::of::<Pod>(namespace), judge).await?;

    let has_gpus = |machine: &Machine| machine.has_gpus(&survey.tenancy(namespace.unwrap_or("")).policy);
    let gpu_nodes = survey.fleet.as_ref().map(|fleet| fleet.iter().filter(has_gpus).count());
    Ok(tally.finish(inquiry.namespace.clone(), gpu_nodes, gaps))
}

/// Without the right to list nodes, the ones that run a pod with an NVIDIA GPU are still known to have some.
async fn infer_gpu_nodes(inquiry: &Inquiry, survey: &Survey, gaps: &mut Gaps) -> Result<HashSet<String>, ReadError> {
    if survey.fleet.is_some() {
        return Ok(HashSet::new());
    }
    gaps.blind(
        "You may not list nodes, so only those that run a GPU pod of yours are known to have GPUs. \
         On the others, containers from which nothing hides the GPUs are not reported.",
    );
    let namespace = inquiry.namespace.as_deref();
    let usage = Usage::read(&inquiry.reader, namespace, &survey.default.policy, &mut Gaps::default()).await?;
    Ok(usage
        .holders()
        .filter(|holder| holder.resource.starts_with("nvidia.com/"))
        .map(|holder| holder.node.clone())
        .collect())
}

struct Hosts<'a> {
    survey: &'a Survey,
    inferred: HashSet<String>,
}

impl<'a> Hosts<'a> {
    /// Nothing if it is on no node, or on one without GPUs.
    fn of(&self, stored: &StoredPod) -> Option<Host<'a>> {
        let node = stored.occupied_node()?;
        match self.survey.machine(node) {
            Some(machine) => machine
                .has_gpus(&self.survey.tenancy(&stored.pod.metadata.namespace).policy)
                .then_some(Host::Known(machine)),
            None if self.inferred.contains(node) => Some(Host::GpuNode),
            None => Some(Host::Unknown),
        }
    }
}
