//! Builds the report from one pod after another. Only pods that see too much are remembered.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::exclusion;
use super::exclusion::Exclusion;
use super::report::{ContainerLeak, ExposedWorkload, NamespaceSummary, PlacedPod, ScanReport};
use super::rule_counts::RuleCounts;
use crate::diagnose::owner::Workload;
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::NamespaceInfo;
use crate::diagnose::stored_pod::StoredPod;
use crate::diagnose::visibility::{ContainerVisibility, Leak, PodLocation, Route, Visibility};
use crate::rules::{Action, Finding, Verdict, hide_gpus, keep_allocation};

#[derive(Default)]
struct WorkloadLeaks {
    pods: Vec<PlacedPod>,
    /// The leaks, sorted. Most workloads have one or two, for which a map would be many times as large.
    leaks: Vec<ContainerLeak>,
}

/// The counts and leaks of the pods that were scanned so far.
#[derive(Default)]
pub struct ScanTally {
    exposed: BTreeMap<(Option<Exclusion>, Workload), WorkloadLeaks>,
    namespaces: BTreeMap<String, NamespaceSummary>,
}

impl ScanTally {
    /// Counts one pod, and remembers its leaks.
    pub fn add(
        &mut self,
        stored: &StoredPod,
        location: Option<PodLocation>,
        namespace_info: &NamespaceInfo,
        verdict: &Verdict,
        container_visibility: Vec<ContainerVisibility>,
    ) {
        let (metadata, is_node_unknown) = (&stored.pod.metadata, matches!(location, Some(PodLocation::Unknown)));
        let mut is_allowed = false;
        let mut leaks = Vec::new();
        for visibility in container_visibility.into_iter().filter(|visibility| !stored.has_ended(&visibility.name)) {
            is_allowed |= visibility.sees == Visibility::Allowed && !is_node_unknown;
            // On an unknown node, `not-hidden` would be found in nearly every container of the cluster.
            let found =
                visibility.leaks.into_iter().filter(|leak| !(is_node_unknown && leak.route == Route::NotHidden));
            leaks.extend(found.map(|leak| (leak, visibility.name.clone())));
        }
        let is_excused = |(leak, container): &(Leak, String)| {
            let of_its_check = |finding: &&Finding| Some(finding.rule) == leak.route.check();
            let naming_it =
                verdict.findings.iter().filter(of_its_check).filter(|one| one.containers.contains(container));
            let actions: Vec<_> = naming_it.map(|finding| finding.action).collect();
            actions.contains(&Action::Excused) && !actions.contains(&Action::Deny)
        };
        let has_exception = verdict.messages(Action::Excused).next().is_some();
        let are_all_excused = has_exception && leaks.iter().all(is_excused);
        if has_exception && !are_all_excused {
            leaks.retain(|leak| !is_excused(leak));
        }
        let reason = match leaks[..] {
            [] => is_allowed.then_some(Exclusion::Allowed),
            _ if are_all_excused => Some(Exclusion::Excused),
            _ => exclusion::reason(&stored.pod, namespace_info, leaks.iter().map(|(leak, _)| leak)),
        };

        let summary = self.namespaces.entry(metadata.namespace.to_string());
        let summary = summary.or_insert_with_key(|name| NamespaceSummary::new(name, namespace_info));
        summary.count(verdict, location.is_some() && !is_node_unknown);
        if reason.is_none() && !leaks.is_empty() {
            summary.count_leaking(&metadata.name, verdict);
        }
        if reason.is_some() || !leaks.is_empty() {
            let pod = PlacedPod { name: metadata.name.to_string(), node: stored.pod.spec.node_name.to_string() };
            self.exposed.entry((reason, Workload::of(metadata))).or_default().add(pod, leaks);
        }
    }

    /// Sorts what was found into the report.
    pub fn finish(self, namespace: Option<String>, gpu_nodes: Option<usize>, not_seen: Gaps) -> ScanReport {
        let exposed = self.exposed.into_iter().map(|((reason, workload), WorkloadLeaks { pods, leaks })| {
            ExposedWorkload { workload, reason, pods, leaks }
        });
        let (mut workloads, set_apart): (Vec<_>, _) = exposed.partition(|exposed| exposed.reason.is_none());
        workloads.sort_by_key(|exposed| {
            (exposed.leaks.first().map(|worst| (worst.leak.certainty, worst.leak.route)), Reverse(exposed.pods.len()))
        });
        ScanReport {
            namespace,
            gpu_nodes,
            workloads,
            set_apart,
            namespaces: self.namespaces.into_values().collect(),
            not_seen,
        }
    }
}

impl WorkloadLeaks {
    fn add(&mut self, pod: PlacedPod, leaks: Vec<(Leak, String)>) {
        if self.pods.is_empty() {
            *self = Self { pods: Vec::with_capacity(1), leaks: Vec::with_capacity(leaks.len()) };
        }
        self.pods.push(pod);
        for (leak, container) in leaks {
            match self.leaks.binary_search_by(|known| (&known.leak, &known.container).cmp(&(&leak, &container))) {
                Ok(place) => self.leaks[place].pods += 1,
                Err(place) => self.leaks.insert(place, ContainerLeak { container, leak, pods: 1 }),
            }
        }
    }
}

impl NamespaceSummary {
    fn new(name: &str, namespace_info: &NamespaceInfo) -> Self {
        Self {
            name: name.to_owned(),
            mode: namespace_info.mode,
            policy: namespace_info.policy_name.clone(),
            is_out_of_reach: namespace_info.is_excluded(name),
            pods: 0,
            on_gpu_nodes: 0,
            leaking: 0,
            would_change: 0,
            would_deny: 0,
            changes: RuleCounts::default(),
            denials: RuleCounts::default(),
            need_restart: Vec::new(),
            need_fix_and_restart: Vec::new(),
        }
    }

    fn count(&mut self, verdict: &Verdict, is_on_gpu_node: bool) {
        self.pods += 1;
        self.on_gpu_nodes += u64::from(is_on_gpu_node);
        if self.is_out_of_reach {
            return;
        }
        let (action, total, by_rule) = match verdict.allowed() {
            true => (Action::Change, &mut self.would_change, &mut self.changes),
            false => (Action::Deny, &mut self.would_deny, &mut self.denials),
        };
        let findings = || verdict.findings.iter().filter(|finding| finding.action == action);
        *total += u64::from(findings().next().is_some());
        findings().for_each(|finding| by_rule.add(finding.rule));
    }

    fn count_leaking(&mut self, pod: &str, verdict: &Verdict) {
        self.leaking += 1;
        let corrects_env = |finding: &Finding| [hide_gpus::RULE, keep_allocation::RULE].contains(&finding.rule);
        match self.mode {
            EffectiveMode::Enforce if !verdict.allowed() => self.need_fix_and_restart.push(pod.to_owned()),
            EffectiveMode::Enforce if verdict.findings.iter().any(corrects_env) => {
                self.need_restart.push(pod.to_owned())
            }
            _ => {}
        }
    }
}
