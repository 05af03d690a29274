//! Reads templates and pods a page at a time, and judges each. A template tells what its author asks for, and a pod also
//! has what other webhooks add.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as api;
use serde::Deserialize;

use super::effects::PlannedFinding;
use super::replacement::{Replacement, discount_added_tolerations};
use super::report::{NamespaceSetting, PlanReport};
use super::tally::PlanTally;
use super::template::{StoredWorkload, TEMPLATE_KINDS};
use crate::diagnose::client::{Collection, Page, ReadError, UnlessForbidden};
use crate::diagnose::command::Options;
use crate::diagnose::owner::Workload;
use crate::diagnose::owner_index::OwnerIndex;
use crate::diagnose::references::{PodQuery, References};
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::diagnose::stored_pod::StoredPod;
use crate::diagnose::visibility::{PodLocation, Route};
use crate::gpu::{ClassifiedPod, Input};
use crate::k8s::{Metadata, Pod, WorkloadKind};
use crate::rules::Verdict;

/// Corrects a verdict for what its pod has and a new one would not.
type Correction = fn(&Pod, &mut Verdict);

/// The state of one run of `plan`.
pub struct Planner<'a> {
    options: &'a Options,
    planned: &'a ClusterSnapshot,
    /// The cluster without the files, if some were given.
    today: Option<&'a ClusterSnapshot>,
    owners: OwnerIndex,
    /// For StatefulSets and DaemonSets, the label of the pods that are up to date.
    revisions: BTreeMap<Workload, (&'static str, String)>,
    references: References,
    tally: PlanTally,
    gaps: Gaps,
}

impl<'a> Planner<'a> {
    /// Prepares to plan for a snapshot, and to compare it with today's if that is another.
    pub fn new(options: &'a Options, planned: &'a ClusterSnapshot, today: Option<&'a ClusterSnapshot>) -> Self {
        let mut gaps = today.unwrap_or(planned).gaps();
        if planned.nodes.is_none() {
            gaps.note_blind_spot("You may not list nodes, so denials that depend on nodes are not all found.");
        }
        gaps.all_may_hide_findings();
        let (owners, revisions, references, tally) = Default::default();
        Self { options, planned, today, owners, revisions, references, tally, gaps }
    }

    /// Reads all templates and pods, and returns a report that has every workload.
    pub async fn run(mut self) -> Result<PlanReport, ReadError> {
        let (reader, namespace) = (&self.options.reader, self.options.namespace.as_deref());
        for kind in TEMPLATE_KINDS {
            let mut collection = Collection::of_workloads(kind, namespace);
            if kind == WorkloadKind::ReplicaSet {
                // Most ReplicaSets are old revisions of Deployments, and the pods of the others are judged.
                collection = collection.with_labels("!pod-template-hash".into());
            }
            let listed = reader.pages(&collection, async |page| self.add_templates(kind, page).await).await;
            if listed.unless_forbidden()?.is_none() {
                let message =
                    "You may not list these kinds, so their workloads are judged only by the pods they have now:";
                self.gaps.note_blind_spot(message).objects.push(collection.plural);
            }
            self.owners.expect_all(kind);
        }
        reader.pages(&Collection::of::<api::Pod>(namespace), async |page| self.add_pods(page).await).await?;
        self.gaps.name_objects_once();
        Ok(self.tally.finish(self.options.namespace.clone(), self.planned, self.today, self.gaps))
    }

    async fn add_templates(&mut self, kind: WorkloadKind, page: &Page<'_>) -> Result<(), ReadError> {
        let workloads = page.iter().filter_map(|item| {
            serde_json::from_str::<StoredWorkload>(item.get()).inspect_err(|_| self.gaps.unreadable_workload(item)).ok()
        });
        let workloads: Vec<_> = workloads.collect();
        let mut queries = Vec::new();
        for stored in &workloads {
            let metadata = &stored.metadata;
            self.owners.record(&kind.api_version(), kind.name(), metadata);
            if stored.is_over(kind) || self.is_excluded(metadata) {
                continue;
            }
            let itself = Workload::new(&metadata.namespace, kind.name(), &metadata.name);
            self.revisions.extend(stored.revision_label(kind).map(|label| (itself.clone(), label)));
            let input = Input::template(stored.template(), &metadata.namespace, kind);
            queries.push((self.top_owner(metadata).await?.unwrap_or(itself), PodQuery { input, location: None }));
        }
        self.judge(queries, |_, _| {}).await
    }

    async fn add_pods(&mut self, page: &Page<'_>) -> Result<(), ReadError> {
        let mut pods = Vec::with_capacity(page.len());
        for item in page {
            let Ok(stored) = serde_json::from_str::<StoredPod>(item.get()) else {
                self.gaps.unreadable_pod(item);
                continue;
            };
            let (pod, metadata) = (&stored.pod, &stored.pod.metadata);
            let is_ending = stored.status.has_finished() || !metadata.deletion_timestamp.is_empty();
            if is_ending || metadata.is_mirror() || self.is_excluded(metadata) {
                continue;
            }
            let workload = self.top_owner(metadata).await?.unwrap_or_else(|| Workload::of(metadata));
            let policy = &self.planned.namespace_info(&metadata.namespace).policy;
            let node = self.planned.node(&pod.spec.node_name);
            let gpu_node = node.filter(|node| node.is_gpu_node(policy));
            let tally = self.tally.of(workload.clone());
            tally.plan.pods += 1;
            tally.on_other_nodes += u64::from(node.is_some() && gpu_node.is_none());
            if !self.is_outdated(metadata) {
                let location = gpu_node.map(PodLocation::Known);
                pods.push((workload, Replacement::of(pod, item, policy), stored.pod, location));
            }
        }
        let edited: Vec<_> =
            pods.iter().map(|(_, replacement, ..)| Pod::deserialize(replacement.edited.as_ref()?).ok()).collect();
        let queries = pods.iter().zip(&edited).map(|((workload, replacement, pod, location), edited)| {
            (
                workload.clone(),
                PodQuery { input: replacement.input(edited.as_ref().unwrap_or(pod)), location: *location },
            )
        });
        self.judge(queries.collect(), discount_added_tolerations).await
    }

    fn is_excluded(&mut self, object: &Metadata) -> bool {
        let name = &*object.namespace;
        let is_excluded =
            self.today.into_iter().chain([self.planned]).all(|one| one.namespace_info(name).is_excluded(name));
        self.tally.excluded.extend(is_excluded.then(|| name.to_owned()));
        is_excluded
    }

    /// Whether a pod's replacement will come from a newer template than it did.
    fn is_outdated(&self, pod: &Metadata) -> bool {
        let revision = self.revisions.get(&Workload::of(pod));
        revision.is_some_and(|(key, newest)| pod.labels.get(key).is_some_and(|own| own != newest))
    }

    async fn top_owner(&mut self, object: &Metadata<'_>) -> Result<Option<Workload>, ReadError> {
        Ok(self.owners.owners(&self.options.reader, object, &mut self.gaps).await?.pop())
    }

    async fn judge(&mut self, all: Vec<(Workload, PodQuery<'_>)>, correct: Correction) -> Result<(), ReadError> {
        let queries: Vec<_> = all.iter().map(|(_, query)| *query).collect();
        for snapshot in self.today.into_iter().chain([self.planned]) {
            self.references.read(&self.options.reader, snapshot, &queries, &mut self.gaps).await?;
        }
        for (workload, query) in all {
            self.judge_one(workload, &query, correct);
        }
        queries.last().inspect(|query| self.references.keep_only(query.input.namespace));
        Ok(())
    }

    fn judge_one(&mut self, workload: Workload, query: &PodQuery, correct: Correction) {
        let (input, references, tally) = (&query.input, &self.references, self.tally.of(workload));
        let enforces =
            |snapshot: &ClusterSnapshot| NamespaceSetting::enforces(snapshot.namespace_info(input.namespace));
        // Both sides of a comparison are judged as if they enforced, unless the files turn that on or off.
        let is_in_force = |snapshot, other: Option<_>| enforces(snapshot) || !other.is_some_and(enforces);
        let judge = |snapshot, other| match is_in_force(snapshot, other) {
            true => {
                let mut verdict = references.verdict(snapshot, query);
                correct(input.pod, &mut verdict);
                (verdict, references.container_visibility(snapshot, query))
            }
            false => (Verdict::default(), Vec::new()),
        };

        let (verdict, containers) = judge(self.planned, self.today);
        let mut leaks = containers.iter().flat_map(|container| &container.leaks);
        tally.plan.may_use_gpus_by_image |= leaks.any(|leak| leak.route == Route::NotHidden);
        let mut withdrawn = None;
        if let Some(today) = self.today {
            let (old_verdict, old_containers) = judge(today, Some(self.planned));
            tally.has_other_patch |= old_verdict.patch != verdict.patch;
            let effects = tally.plan.today.get_or_insert_default();
            effects.add_verdict(input, old_verdict);
            PlannedFinding::of_env_from(&old_containers).into_iter().for_each(|loss| effects.add(loss));
            if is_in_force(self.planned, self.today) && verdict.allowed() {
                let [old, new] = [today, self.planned].map(|snapshot| {
                    let policy = &snapshot.namespace_info(input.namespace).policy;
                    ClassifiedPod::new(input, policy, snapshot.facts(references.answers(query)))
                });
                withdrawn = PlannedFinding::of_withdrawn_gpus(&old, &new);
            }
        }
        tally.plan.effects.add_verdict(input, verdict);
        PlannedFinding::of_env_from(&containers)
            .into_iter()
            .chain(withdrawn)
            .for_each(|loss| tally.plan.effects.add(loss));
    }
}
