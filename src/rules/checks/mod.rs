//! The checks, one file each. They judge the pod as the changes leave it.

mod blind_gpu;
pub mod device_annotation;
pub mod device_claim;
pub mod device_mount;
mod env_from_override;
mod exposed_container;
mod gpu_tolerations;
mod incidental_toleration;
pub mod invalid_request;
mod lookup_failed;
mod lost_gpu;
mod pinned_to_gpu_node;
pub mod privileged_container;
mod stray_toleration;
pub mod toleration_mismatch;
pub mod unbacked_request;
mod unschedulable;
mod update;

use strum::VariantArray;

use crate::gpu::ClassifiedPod;
use crate::policy::{Check, CheckAction};
use crate::rules::rule_match;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::{Action, Rule, Verdict};

fn find<'a>(check: Check, pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    match check {
        Check::ExposedContainer => exposed_container::find(pod),
        Check::PrivilegedContainer => privileged_container::find(pod),
        Check::DeviceMount => device_mount::find(pod),
        Check::DeviceAnnotation => device_annotation::find(pod),
        Check::DeviceClaim => device_claim::find(pod),
        Check::EnvFromOverride => env_from_override::find(pod),
        Check::InvalidRequest => invalid_request::find(pod),
        Check::UnbackedRequest => unbacked_request::find(pod),
        Check::StrayToleration => stray_toleration::find(pod),
        Check::IncidentalToleration => incidental_toleration::find(pod),
        Check::PinnedToGpuNode => pinned_to_gpu_node::find(pod),
        Check::TolerationMismatch => toleration_mismatch::find(pod),
        Check::Unschedulable => unschedulable::find(pod),
        Check::BlindGpu => blind_gpu::find(pod),
        Check::LostGpu => lost_gpu::find(pod),
    }
}

pub fn run<'a>(pod: &'a ClassifiedPod<'a>, before: Option<&'a ClassifiedPod<'a>>, verdict: &mut Verdict) {
    for &check in Check::VARIANTS {
        let action = match pod.policy.action(check) {
            CheckAction::Deny => Action::Deny,
            CheckAction::Warn => Action::Warn,
            CheckAction::Ignore => continue,
        };
        let mut matches = find(check, pod);
        if let Some(before) = before.filter(|_| !matches.is_empty()) {
            update::keep_new(&mut matches, pod, find(check, before), before);
        }
        verdict.findings.extend(rule_match::finding(pod, Rule::Check(check), action, &matches));
    }
    verdict.findings.extend(rule_match::finding(pod, Rule::LookupFailed, Action::Deny, &lookup_failed::find(pod)));
}
