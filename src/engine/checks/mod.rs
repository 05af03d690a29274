//! The checks, one file each. They judge the pod as the changes leave it.

mod blind_gpu;
pub(super) mod device_annotation;
pub(super) mod device_claim;
pub(super) mod device_mount;
mod env_from_override;
mod exposed_container;
mod incidental_toleration;
pub(super) mod invalid_request;
mod lookup_failed;
mod lost_gpu;
mod openings;
mod pinned_to_gpu_node;
pub(super) mod privileged_container;
mod stray_toleration;
pub(super) mod toleration_mismatch;
pub(super) mod unbacked_request;
mod unschedulable;
mod update;

use strum::VariantArray;

use super::hit::{self, Hit};
use super::subject::Subject;
use super::verdict::{Action, Rule, Verdict};
use crate::policy::{Check, CheckAction};

fn find<'a>(check: Check, subject: &'a Subject<'a>) -> Vec<Hit<'a>> {
    match check {
        Check::ExposedContainer => exposed_container::find(subject),
        Check::PrivilegedContainer => privileged_container::find(subject),
        Check::DeviceMount => device_mount::find(subject),
        Check::DeviceAnnotation => device_annotation::find(subject),
        Check::DeviceClaim => device_claim::find(subject),
        Check::EnvFromOverride => env_from_override::find(subject),
        Check::InvalidRequest => invalid_request::find(subject),
        Check::UnbackedRequest => unbacked_request::find(subject),
        Check::StrayToleration => stray_toleration::find(subject),
        Check::IncidentalToleration => incidental_toleration::find(subject),
        Check::PinnedToGpuNode => pinned_to_gpu_node::find(subject),
        Check::TolerationMismatch => toleration_mismatch::find(subject),
        Check::Unschedulable => unschedulable::find(subject),
        Check::BlindGpu => blind_gpu::find(subject),
        Check::LostGpu => lost_gpu::find(subject),
    }
}

pub fn run<'a>(subject: &'a Subject<'a>, before: Option<&'a Subject<'a>>, verdict: &mut Verdict) {
    for &check in Check::VARIANTS {
        let action = match subject.policy.action(check) {
            CheckAction::Deny => Action::Deny,
            CheckAction::Warn => Action::Warn,
            CheckAction::Ignore => continue,
        };
        let mut hits = find(check, subject);
        if let Some(before) = before.filter(|_| !hits.is_empty()) {
            update::keep_new(&mut hits, subject, find(check, before), before);
        }
        verdict.findings.extend(hit::finding(subject, Rule::Check(check), action, &hits));
    }
    verdict.findings.extend(hit::finding(subject, Rule::LookupFailed, Action::Deny, &lookup_failed::find(subject)));
}
