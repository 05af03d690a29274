//! The policies in force, with the narrowest exceptions that would admit what they deny.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::effects::Outcome;
use super::overlay::{LAST_APPLIED, Overlay};
use super::report::PlanReport;
use crate::diagnose::client::{ClusterReader, Collection};
use crate::diagnose::command::DiagnoseError;
use crate::diagnose::owner::Workload;
use crate::diagnose::report::Gaps;
use crate::policy::{API_VERSION, Exception, GpuPolicy, KIND, LONGEST_LIST};
use crate::text::{Quoted, counted, listed};

/// The answer of `plan --suggest`. It serializes as a List of its policies.
pub struct SuggestedExceptions {
    /// The GpuPolicies that gain an exception, whole.
    pub policies: Vec<Value>,
    /// What a person should know before applying them.
    pub notes: Vec<String>,
    pub not_seen: Gaps,
}

impl Serialize for SuggestedExceptions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"apiVersion": "v1", "kind": "List", "items": self.policies}).serialize(serializer)
    }
}

/// The new exceptions of one policy by their matchers, each with the workloads that need it.
type NewExceptions = BTreeMap<String, (Exception, Vec<Workload>)>;

/// Adds the exceptions of a report's workloads to the policies of their namespaces.
pub async fn from_report(
    reader: &ClusterReader,
    report: PlanReport,
    overlay: Option<&Overlay>,
) -> Result<SuggestedExceptions, DiagnoseError> {
    let (mut by_policy, mut notes) = (BTreeMap::<_, NewExceptions>::new(), report.notes);
    for namespace in report.namespaces {
        for plan in namespace.workloads {
            let (workload, effects) = (Workload::new(&namespace.name, &plan.kind, &plan.name), plan.effects);
            let denials = effects.findings.iter().filter(|finding| finding.outcome == Outcome::Denied);
            for denial in denials.filter(|denial| !effects.exceptions.iter().any(|one| one.checks == [denial.rule.id]))
            {
                notes.push(format!(
                    "{workload} stays denied, because no exception is advised for this: {}",
                    denial.message
                ));
            }
            for exception in effects.exceptions {
                add(by_policy.entry(namespace.setting.policy.clone()).or_default(), exception, &workload);
            }
        }
    }

    let mut policies = Vec::new();
    for (name, new) in by_policy {
        let base = match overlay.and_then(|overlay| overlay.policies.get(&name)) {
            Some((_, written)) => written.clone(),
            None => reader.get(&Collection::of::<GpuPolicy>(None), &name).await?.unwrap_or_default(),
        };
        notes.push(format!("The GpuPolicy {} gains {}.", Quoted(&name), counted(new.len() as u64, "exception")));
        policies.push(extended(&name, &base, new)?);
    }
    notes.push(match (policies.is_empty(), report.summary.denied) {
        (true, 0) if !report.not_seen.may_hide_findings() => "Nothing is denied, so no exception is needed.".into(),
        (true, _) => "No exception is suggested.".into(),
        (false, _) => "Delete those for workloads that can be corrected, and give the others an expiresAt.".into(),
    });
    Ok(SuggestedExceptions { policies, notes, not_seen: report.not_seen })
}

fn add(all: &mut NewExceptions, Exception { checks, matcher }: Exception, workload: &Workload) {
    let key = json!([matcher.namespaces, matcher]).to_string();
    let (known, workloads) = all.entry(key).or_insert((Exception { checks: Vec::new(), matcher }, Vec::new()));
    known.checks.extend(checks);
    known.checks.sort();
    known.checks.dedup();
    workloads.extend((workloads.last() != Some(workload)).then(|| workload.clone()));
}

/// A policy with more exceptions. All else is kept, because `kubectl apply` removes what its input leaves out.
fn extended(name: &str, base: &Value, new: NewExceptions) -> Result<Value, DiagnoseError> {
    let mut exceptions = base["spec"]["exceptions"].as_array().cloned().unwrap_or_default();
    exceptions.extend(new.into_values().map(|(mut exception, workloads)| {
        exception.matcher.reason = Some(format!("For {}", listed(workloads, 1)));
        json!(exception)
    }));
    if exceptions.len() > LONGEST_LIST {
        return Err(DiagnoseError::NoAnswer(format!(
            "the GpuPolicy {} would have {} exceptions, and can hold {LONGEST_LIST}. Correct some workloads, or give \
             their namespaces policies of their own",
            Quoted(name),
            exceptions.len()
        )));
    }
    let mut object = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": base["spec"]});
    for field in ["labels", "annotations"] {
        let mut pairs = base["metadata"][field].as_object().cloned().unwrap_or_default();
        pairs.shift_remove(LAST_APPLIED);
        if !pairs.is_empty() {
            object["metadata"][field] = pairs.into();
        }
    }
    json_patch::merge(&mut object["spec"], &json!({"exceptions": exceptions}));
    Ok(object)
}
