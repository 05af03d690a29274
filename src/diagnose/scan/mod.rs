//! `scan`: the running containers that can see GPUs which are not theirs.

mod apart;
mod hosts;
mod tally;

use k8s_openapi::api::core::v1::Pod;

pub use apart::Apart;
pub use tally::{ContainerLeak, Exposed, NamespaceSummary, Report};

use super::references::{Case, References};
use super::survey::Survey;
use super::{Error, Inquiry};
use crate::cluster::{Kind, Page};
use crate::engine::Machine;
use crate::pod::StoredPod;
use hosts::Hosts;
use tally::Tally;

pub async fn run(inquiry: &Inquiry) -> Result<Report, Error> {
    let (reader, namespace) = (&inquiry.reader, inquiry.namespace.as_deref());
    let survey = Survey::take(inquiry).await?;
    let mut gaps = survey.gaps();
    let mut hosts = Hosts::new(inquiry, &survey, &mut gaps).await?;
    let (mut references, mut tally) = (References::default(), Tally::default());

    let judge = async |page: &Page| {
        let pods = page.iter().filter_map(|item| {
            serde_json::from_str::<StoredPod>(item.get()).inspect_err(|_| gaps.unreadable_pod(item)).ok()
        });
        let pods: Vec<_> = pods.filter(|stored| !stored.has_finished()).collect();
        hosts.catch_up(reader, &pods, &mut gaps).await?;
        let cases: Vec<_> = pods.iter().map(|stored| Case::stored(&stored.pod, hosts.of(stored))).collect();
        references.read(reader, &survey, &cases, &mut gaps).await?;
        for (stored, case) in pods.iter().zip(&cases) {
            let (verdict, sights) = (references.verdict(&survey, case), references.sights(&survey, case));
            tally.add(stored, case.host, survey.tenancy(case.namespace), &verdict, sights);
        }
        cases.last().inspect(|case| references.keep_only(case.namespace));
        Ok(())
    };
    reader.pages(&Kind::of::<Pod>(namespace), judge).await?;

    let has_gpus = |machine: &Machine| machine.has_gpus(&survey.tenancy_in_view(namespace).policy);
    let gpu_nodes = survey.fleet.as_ref().map(|fleet| fleet.iter().filter(has_gpus).count());
    Ok(tally.finish(inquiry.namespace.clone(), gpu_nodes, gaps))
}
