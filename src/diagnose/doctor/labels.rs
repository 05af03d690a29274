//! The faults of namespaces' labels, and of the policies that they name.

use std::collections::BTreeMap;

use strum::VariantNames;

use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::policy::{MODE_LABEL, Mode, NamespaceAssignment, POLICY_LABEL};
use crate::text::Quoted;

/// Reports invalid labels, and namespaces whose policy is unavailable.
pub fn check(snapshot: &ClusterSnapshot, report: &mut DoctorReport) {
    // Namespaces are grouped by the fault's id, its cause and its fix.
    let mut found: BTreeMap<(FaultId, String, String), Vec<&str>> = BTreeMap::new();
    for (namespace, namespace_info) in snapshot.namespace_infos() {
        let mut add = |id, cause: String, fix: &str| found.entry((id, cause, fix.into())).or_default().push(namespace);
        let mode = NamespaceAssignment::from_labels(&namespace_info.labels).mode;
        for (key, value) in namespace_info.labels.iter().filter(|(key, _)| key.starts_with("gpuveil.io/")) {
            if key == MODE_LABEL && mode.is_none() {
                let cause = format!("The label {key} has the value {}, which counts as no label.", Quoted(value));
                add(FaultId::BadLabel, cause, &format!("Set it to one of {}.", Mode::VARIANTS.join(", ")));
            } else if key != MODE_LABEL && key != POLICY_LABEL {
                let fix = format!("The labels are {MODE_LABEL} and {POLICY_LABEL}.");
                add(FaultId::BadLabel, format!("The label {} means nothing to gpuveil.", Quoted(key)), &fix);
            }
        }
        let is_opted_in = matches!(mode, Some(Mode::Audit | Mode::Enforce));
        match namespace_info.mode {
            EffectiveMode::Excluded if is_opted_in => add(
                FaultId::LabelWithoutEffect,
                format!("The label {MODE_LABEL} has no effect in a namespace that the install excludes."),
                "Remove the label, or take the namespace out of the chart's excludeNamespaces.",
            ),
            EffectiveMode::NotInstalled if is_opted_in => add(
                FaultId::LabelWithoutEffect,
                format!("The label {MODE_LABEL} has no effect, because gpuveil is not installed."),
                "Install the chart, or remove the label.",
            ),
            _ => {}
        }
        if let Some(state) = namespace_info.policy_unavailable {
            let name = Quoted(&namespace_info.policy_name);
            add(
                FaultId::PolicyUnavailable,
                format!("The GpuPolicy {name} {state}, so under enforce every new pod is denied."),
                &format!("Apply a valid policy of that name, or change the label {POLICY_LABEL}."),
            );
        }
    }
    let faults = found.into_iter().map(|((id, cause, fix), all)| Fault::new(id, cause, fix).about("Namespace", &all));
    report.faults.extend(faults);
}
