//! The checks, one file each. They judge the pod as the mutations leave it.

mod blind_gpu;
mod check;
mod daemonset_toleration;
pub mod device_annotation;
pub mod device_claim;
pub mod device_mount;
pub mod env_from_override;
mod exceptions;
pub mod exposed_container;
mod gpu_tolerations;
mod incidental_toleration;
pub mod invalid_request;
pub mod lookup_failed;
mod lost_gpu;
mod pinned_to_gpu_node;
pub mod privileged_container;
pub mod stray_toleration;
pub mod toleration_mismatch;
pub mod unbacked_request;
pub mod unschedulable;
mod update;

use std::sync::LazyLock;

use crate::gpu::ClassifiedPod;
use crate::policy::CheckAction;
use crate::rules::rule_match;
use crate::rules::verdict::{Action, Verdict};
use check::Check;
pub use check::Excusal;

/// All checks, in the order in which their findings are reported.
pub const CHECKS: &[Check] = &[
    exposed_container::CHECK,
    privileged_container::CHECK,
    device_mount::CHECK,
    device_annotation::CHECK,
    device_claim::CHECK,
    env_from_override::CHECK,
    invalid_request::CHECK,
    unbacked_request::CHECK,
    stray_toleration::CHECK,
    incidental_toleration::CHECK,
    pinned_to_gpu_node::CHECK,
    toleration_mismatch::CHECK,
    daemonset_toleration::CHECK,
    unschedulable::CHECK,
    blind_gpu::CHECK,
    lost_gpu::CHECK,
];

/// The ids that a policy's `actions` may name.
pub static CHECK_IDS: LazyLock<Vec<&str>> = LazyLock::new(|| CHECKS.iter().map(|check| check.rule.id).collect());

/// Adds the findings of all checks to the verdict. For an update, `before` is the pod as it was stored.
pub fn run<'a>(pod: &'a ClassifiedPod<'a>, before: Option<&'a ClassifiedPod<'a>>, verdict: &mut Verdict) {
    for check in CHECKS {
        let action = match check.action(pod.policy) {
            CheckAction::Deny => Action::Deny,
            CheckAction::Warn => Action::Warn,
            CheckAction::Ignore => continue,
        };
        let mut matches = (check.find)(pod);
        if matches.is_empty() {
            continue;
        }
        if let Some(before) = before {
            update::keep_new(&mut matches, check, pod, before);
        }
        verdict.findings.extend(exceptions::findings(pod, check, action, matches));
    }
    verdict.findings.extend(rule_match::finding(pod, lookup_failed::RULE, Action::Deny, &lookup_failed::find(pod)));
}
