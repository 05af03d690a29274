//! Gathers what is found about each workload, and sorts it into the report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::effects::{Effects, Outcome, PlannedFinding};
use super::report::{Difference, NamespacePlan, NamespaceSetting, PlanReport, PlanSummary, WorkloadPlan};
use crate::diagnose::owner::Workload;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::rules::unschedulable;

/// What is known of one workload so far.
#[derive(Default)]
pub struct WorkloadTally {
    pub plan: WorkloadPlan,
    /// How many of the workload's pods are on a node that is known to have no GPU.
    pub on_other_nodes: u64,
    /// Whether the files give the workload's pods another patch than they get today.
    pub has_other_patch: bool,
}

/// The workloads that were seen so far.
#[derive(Default)]
pub struct PlanTally {
    workloads: BTreeMap<Workload, Box<WorkloadTally>>,
    pub excluded: BTreeSet<String>,
}

impl PlanTally {
    /// The tally of one workload.
    pub fn of(&mut self, workload: Workload) -> &mut WorkloadTally {
        self.workloads.entry(workload).or_default()
    }

    /// Makes the report, with every workload in it. `today` is the cluster without the files, if some were given.
    pub fn finish(
        self,
        namespace: Option<String>,
        planned: &ClusterSnapshot,
        today: Option<&ClusterSnapshot>,
        not_seen: Gaps,
    ) -> PlanReport {
        let mut summary = PlanSummary { differences: today.map(|_| Default::default()), ..PlanSummary::default() };
        let mut namespaces = BTreeMap::new();
        for (Workload { namespace, kind, name }, tally) in self.workloads {
            let plan = WorkloadPlan { kind, name, ..tally.finish() };
            summary.count(&plan);
            let of_namespace = namespaces.entry(namespace).or_insert_with_key(|name| NamespacePlan {
                name: name.clone(),
                setting: NamespaceSetting::of(planned.namespace_info(name)),
                today: today.map(|today| NamespaceSetting::of(today.namespace_info(name))),
                workloads: Vec::new(),
            });
            of_namespace.workloads.push(plan);
        }
        let mut namespaces: Vec<_> = namespaces.into_values().collect();
        for namespace in &mut namespaces {
            namespace.workloads.sort_by_key(|plan| (plan.difference, Reverse(plan.effects.outcome)));
        }
        PlanReport {
            namespace,
            summary,
            namespaces,
            excluded: Vec::from_iter(self.excluded),
            notes: Vec::new(),
            not_seen,
        }
    }
}

impl WorkloadTally {
    fn finish(self) -> WorkloadPlan {
        let mut plan = self.plan;
        if plan.pods > 0 && self.on_other_nodes == plan.pods {
            plan.today.as_deref_mut().into_iter().chain([&mut plan.effects]).for_each(Effects::discount_losses);
        }
        plan.difference =
            plan.today.as_deref().and_then(|today| difference(today, &plan.effects, self.has_other_patch));
        plan
    }
}

fn difference(today: &Effects, proposed: &Effects, has_other_patch: bool) -> Option<Difference> {
    let is_harm = |one: &PlannedFinding| one.outcome >= Outcome::LosesGpu || one.rule == unschedulable::CHECK.rule;
    // A workload that is denied has no pods to which anything else could happen.
    let is_new_harm =
        |one: &PlannedFinding| one.outcome == Outcome::Denied || (is_harm(one) && today.outcome != Outcome::Denied);
    if proposed.beyond(today).any(is_new_harm) {
        Some(Difference::Worse)
    } else if today.beyond(proposed).any(is_harm) {
        Some(Difference::Better)
    } else {
        let differs = has_other_patch || proposed.beyond(today).chain(today.beyond(proposed)).next().is_some();
        (differs && proposed.outcome != Outcome::Denied).then_some(Difference::Other)
    }
}

impl PlanSummary {
    fn count(&mut self, plan: &WorkloadPlan) {
        self.workloads += 1;
        *match plan.effects.outcome {
            Outcome::Denied => &mut self.denied,
            Outcome::LosesGpu => &mut self.loses_gpu,
            Outcome::Warned => &mut self.warned,
            Outcome::Changed => &mut self.changed,
            Outcome::Unchanged => &mut self.unchanged,
        } += 1;
        if let (Some(counts), Some(difference)) = (&mut self.differences, plan.difference) {
            *match difference {
                Difference::Worse => &mut counts.worse,
                Difference::Better => &mut counts.better,
                Difference::Other => &mut counts.other,
            } += 1;
        }
    }
}
