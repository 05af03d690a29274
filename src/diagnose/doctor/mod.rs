//! `doctor`: whether nodes, taints, the GPU stack, policies and the install agree with each other.

mod agents;
mod install;
mod labels;
mod nodes;
mod pools;
mod probe;
mod runtime;
mod suggest;

use k8s_openapi::api::apps::v1::DaemonSet;
use serde::Serialize;

pub use pools::Pool;
pub use suggest::{Suggestion, suggest};

use super::registration::Registration;
use super::stack::Part;
use super::survey::Survey;
use super::{Error, Gaps, Inquiry, Problem};
use crate::cluster::{Kind, UnlessForbidden};
use crate::engine::Machine;
use crate::policy::Policy;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Nothing if nodes could not be listed.
    pub pools: Option<Vec<Pool>>,
    pub installed: Option<bool>,
    pub faults: Vec<Problem>,
    /// What is sound, or may be meant, and is worth knowing.
    pub notes: Vec<String>,
    pub not_seen: Gaps,
}

/// The cluster under examination.
struct Patient<'a> {
    survey: &'a Survey,
    /// The policies that some namespace has, by name. The first is the one that nodes are read with.
    policies: Vec<(&'a str, &'a Policy)>,
    gpu_nodes: Vec<Machine<'a>>,
}

impl<'a> Patient<'a> {
    fn new(survey: &'a Survey, namespace: Option<&str>) -> Self {
        let first = survey.tenancy_in_view(namespace);
        let mut policies = vec![(first.policy_name.as_str(), &*first.policy)];
        for (_, tenancy) in survey.tenancies().filter(|(_, tenancy)| tenancy.policy_trouble.is_none()) {
            if !policies.iter().any(|(name, _)| *name == tenancy.policy_name) {
                policies.push((&tenancy.policy_name, &tenancy.policy));
            }
        }
        let gpu_nodes = survey.machines().filter(|machine| policies.iter().any(|(_, policy)| machine.has_gpus(policy)));
        Self { survey, gpu_nodes: gpu_nodes.collect(), policies }
    }

    fn policy(&self) -> &'a Policy {
        self.policies[0].1
    }

    fn gpu_node_names(&self, is_meant: impl Fn(Machine<'a>) -> bool) -> Vec<&'a str> {
        self.gpu_nodes.iter().filter(|machine| is_meant(**machine)).map(|machine| machine.name()).collect()
    }
}

pub async fn run(inquiry: &Inquiry) -> Result<Report, Error> {
    let (reader, survey) = (&inquiry.reader, Survey::take(inquiry).await?);
    let patient = Patient::new(&survey, inquiry.namespace.as_deref());
    let installed = survey.registration.as_ref().map(Registration::is_installed);
    let mut report = Report { installed, not_seen: survey.gaps(), ..Report::default() };
    // Here each of these is itself something to examine.
    report.not_seen.all_may_hide_findings();

    if survey.fleet.is_some() {
        report.pools = Some(pools::read(reader, &patient, &mut report.not_seen).await?);
    } else {
        report.not_seen.blind("You may not list nodes, so pools, taints, GPUs and handlers were not checked.");
    }
    let mut agents = Vec::new();
    let daemon_sets = Kind::of::<DaemonSet>(None);
    let listed = reader.each(&daemon_sets, |object| agents.extend(agents::Agent::recognize(object))).await;
    let is_stack_known = listed.unless_forbidden()?.is_some();
    if !is_stack_known {
        report.not_seen.blind("You may not list the DaemonSets of all namespaces, so the GPU stack was not checked.");
    }

    install::check(reader, &survey, &mut report).await?;
    // A node whose GPUs are in ResourceSlices that cannot be read looks as if it offered none.
    let may_use_dra = !is_stack_known || agents.iter().any(|agent| agent.component.part == Part::DraDriver);
    if survey.dra_pools.is_some() || !may_use_dra {
        nodes::check_cards(&patient, &mut report);
    }
    nodes::check_taints(&patient, &mut report);
    agents::check(&patient, &agents, &mut report);
    runtime::check(&patient, &agents, &mut report);
    labels::check(&survey, &mut report);
    Ok(report)
}
