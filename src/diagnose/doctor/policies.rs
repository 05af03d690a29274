//! The faults of the policies themselves, and notes on their permissions and on what they do not inherit.

use super::context::DoctorContext;
use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::policy::{DEFAULT_POLICY, ExpiryState, Policy, PolicySet, PolicyTaint};
use crate::text::{Quoted, listed};

/// Reports invalid policies, permissions that run out, and policies that lack a taint of `default`.
pub fn check(context: &DoctorContext, report: &mut DoctorReport) {
    let snapshot = context.snapshot;
    if let Some(given) = &snapshot.given_policy {
        report.notes.extend(expiring("--policy", &given.policy, snapshot));
    }
    let Some(policies) = &snapshot.policies else { return };
    for (name, decoded) in policies.declared() {
        match decoded {
            Err(error) => {
                let cause = format!("The GpuPolicy {} is invalid: {error}.", Quoted(name));
                let fix = format!("Correct it: kubectl edit gpupolicy {name}");
                report.faults.push(Fault::new(FaultId::InvalidPolicy, cause, fix));
            }
            Ok(_) if context.namespace.is_some() && name != context.policies[0].0 => {}
            Ok(declared) => {
                report.notes.extend(expiring(name, &declared.policy, snapshot));
                report.notes.extend(lacking_taints(name, policies));
            }
        }
    }
}

fn expiring(name: &str, policy: &Policy, snapshot: &ClusterSnapshot) -> impl Iterator<Item = String> {
    policy.permissions().filter_map(move |(list, index, permission)| {
        let expiry = permission.expires_at.as_ref()?;
        let (verb, advice) = match expiry.state(snapshot.now) {
            ExpiryState::InForce => return None,
            ExpiryState::EndsSoon => ("runs out", "Renew it if it is still needed."),
            ExpiryState::RunOut => ("ran out", "Renew it or remove it."),
        };
        let reason = permission.reason.as_ref().map_or_default(|reason| format!(" ({})", Quoted(reason)));
        Some(format!("In the GpuPolicy {}, {list}[{index}]{reason} {verb} on {expiry}. {advice}", Quoted(name)))
    })
}

fn lacking_taints(name: &str, policies: &PolicySet) -> Option<String> {
    // A policy that differs from the built-in one was written that way on purpose.
    policies.declared().find(|(name, _)| *name == DEFAULT_POLICY)?;
    let (policy, default) = (policies.get(name).ok()?, policies.get(DEFAULT_POLICY).ok()?);
    let lacking = listed(default.taints.iter().map(PolicyTaint::as_taint).filter(|taint| !policy.lists(taint)), 3);
    (!lacking.is_empty()).then(|| {
        format!(
            "The GpuPolicy {} has taints of its own, and lacks {lacking}, which \"default\" has. To make it inherit \
             them: kubectl patch gpupolicy {name} --type merge -p '{{\"spec\":{{\"taints\":null}}}}'",
            Quoted(name)
        )
    })
}
