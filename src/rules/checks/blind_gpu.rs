//! `blind-gpu`: CUDA numbers a container's own GPUs from 0, and stops reading CUDA_VISIBLE_DEVICES at the first item
//! that is none of them. If that is the first, the program finds no GPU while it holds one.

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, Holding};
use crate::k8s::Variable;
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::{Quoted, counted};

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "blind-gpu", summary: "CUDA_VISIBLE_DEVICES hides a container's own GPUs" },
    default_action: CheckAction::Warn,
    excusal: Excusal::EachContainer,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let matches = pod.holding(Holding::Nvidia).filter_map(|container| {
        // The last entry wins, and `keep-allocation` removes empty ones.
        let entry = container.spec.env.entries(Variable::Cuda).rfind(|entry| entry.literal() != Some(""))?;
        let value = entry.literal()?;
        // Where the quantity is memory or a share, it is still no less than the number of devices.
        let count = container.requested_nvidia_gpus().fold(0, |sum: u64, (_, count)| sum.saturating_add(count));
        (!may_select_a_gpu(value, count)).then(|| {
            RuleMatch::on(
                container,
                &format!("/env/{}", entry.index),
                format!(
                    "{}={} hides the {} requested, so CUDA will find none",
                    Variable::Cuda,
                    Quoted(value),
                    counted(count, "GPU")
                ),
                "Delete it from env, or count from 0: a container's first GPU is always 0.",
            )
        })
    });
    matches.collect()
}

fn may_select_a_gpu(value: &str, count: u64) -> bool {
    let first = value.split(',').next().unwrap_or_default().trim();
    let digits = first.trim_prefix('+').split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    first.starts_with("GPU-")
        || first.starts_with("MIG-")
        || first.contains("$(")
        || digits.parse().is_ok_and(|index: u64| index < count)
}
