//! One thing that a rule found, and how all of a rule's matches become its one finding.

use std::borrow::Cow;
use std::fmt::Write;

use super::verdict::{Action, Finding, Rule};
use crate::gpu::{ClassifiedContainer, ClassifiedPod};
use crate::text::Quoted;

/// How every message tells an author to get a GPU.
macro_rules! request_a_gpu {
    () => {
        "put \"nvidia.com/gpu: 1\" under resources.limits"
    };
}
pub(crate) use request_a_gpu;

/// The fix for drivers, device plugins and monitors, which cannot request the GPUs that they manage.
pub const FOR_NODE_AGENTS: &str =
    "A node agent that needs this belongs in an excluded namespace, or in the policy's allowUnrequested.";
/// The fix for a pod that is set up for GPUDirect.
pub const FOR_GPUDIRECT: &str =
    "For GPUDirect, ask your cluster admin for the ready policy \"gpudirect\"; otherwise remove it.";

/// The most causes that one message lists. The API server cuts warnings to 256 characters when there are many.
pub const MOST_CAUSES: usize = 3;
const NAME_BUDGET: usize = 48;

/// One thing that a rule found in a pod.
#[derive(Clone)]
pub struct RuleMatch<'a> {
    /// The containers at fault, as indexes in `ClassifiedPod::containers`.
    pub containers: Vec<usize>,
    /// Whether `containers` leaves out some that are at fault, to bound the work.
    pub is_abridged: bool,
    pub pointer: String,
    /// What is wrong, in words that read the same after one container's name and after several.
    pub cause: Cow<'static, str>,
    pub fix: Cow<'static, str>,
    /// What tells this match from one that the pod had before an update, beside the cause.
    pub evidence: Vec<&'a str>,
}

impl<'a> RuleMatch<'a> {
    /// Creates a match for these containers, on any field of the pod.
    pub fn new<'m>(
        containers: impl IntoIterator<Item = &'m ClassifiedContainer<'m>>,
        pointer: impl Into<String>,
        cause: impl Into<Cow<'static, str>>,
        fix: impl Into<Cow<'static, str>>,
    ) -> Self {
        let containers = containers.into_iter().map(|container| container.position).collect();
        Self {
            containers,
            is_abridged: false,
            pointer: pointer.into(),
            cause: cause.into(),
            fix: fix.into(),
            evidence: Vec::new(),
        }
    }

    /// Creates a match on a field of one container.
    pub fn on(
        container: &ClassifiedContainer,
        field: &str,
        cause: impl Into<Cow<'static, str>>,
        fix: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self::new([container], container.pointer(field), cause, fix)
    }

    /// Adds what tells this match from an earlier one with the same cause.
    pub fn with_evidence(self, evidence: impl Into<Vec<&'a str>>) -> Self {
        Self { evidence: evidence.into(), ..self }
    }
}

/// Joins all matches of a rule into its one finding. `None` means that there is no match.
pub fn finding(pod: &ClassifiedPod, rule: Rule, action: Action, matches: &[RuleMatch]) -> Option<Finding> {
    let pointer = matches.first()?.pointer.clone();
    let mut causes: Vec<(&RuleMatch, Vec<usize>)> = Vec::new();
    let mut left_out = 0;
    for rule_match in matches {
        match causes.iter().position(|(first, _)| first.cause == rule_match.cause) {
            Some(known) => causes[known].1.extend(&rule_match.containers),
            None if causes.len() < MOST_CAUSES => causes.push((rule_match, rule_match.containers.clone())),
            None => left_out += 1,
        }
    }

    let mut message = String::with_capacity(256);
    let _ = write!(message, "[{}] ", rule.id);
    let mut fixes: Vec<&str> = Vec::new();
    for (rule_match, containers) in causes {
        if !fixes.is_empty() {
            message.push_str("; ");
        }
        write_containers(&mut message, &names(pod, containers));
        let _ = write!(message, ": {}", rule_match.cause);
        if !fixes.contains(&&*rule_match.fix) {
            fixes.push(&rule_match.fix);
        }
    }
    if left_out > 0 {
        let _ = write!(message, "; and {left_out} more");
    }
    message.push('.');
    for fix in fixes {
        let _ = write!(message, " {fix}");
    }

    let containers = matches.iter().flat_map(|rule_match| rule_match.containers.iter().copied()).collect();
    let containers = names(pod, containers).into_iter().map(str::to_owned).collect();
    Some(Finding { rule, action, containers, message, pointer, exception: None })
}

fn names<'a>(pod: &ClassifiedPod<'a>, mut positions: Vec<usize>) -> Vec<&'a str> {
    positions.sort_unstable();
    positions.dedup();
    positions.into_iter().map(|position| pod.containers[position].name()).collect()
}

fn write_containers(message: &mut String, names: &[&str]) {
    message.push_str(match names.len() {
        0 => "this pod",
        1 => "container ",
        _ => "containers ",
    });
    let start = message.len();
    for (shown, name) in names.iter().enumerate() {
        let remaining = names.len() - shown;
        if shown > 0 && remaining > 1 && message.len() - start + name.len() > NAME_BUDGET {
            let _ = write!(message, " and {remaining} more");
            return;
        }
        let separator = match (shown, remaining) {
            (0, _) => "",
            (_, 1) => " and ",
            _ => ", ",
        };
        let _ = write!(message, "{separator}{}", Quoted(name));
    }
}
