//! What every check consists of.

use crate::gpu::ClassifiedPod;
use crate::policy::{CheckAction, Exception, Policy};
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;

/// One check. Each has a file of its own, and a line in `CHECKS`.
pub struct Check {
    pub rule: Rule,
    /// The action where a policy names none. What gives a pod more than its share is denied, and what only hurts the
    /// pod itself warns.
    pub default_action: CheckAction,
    pub excusal: Excusal,
    /// Finds what is wrong with a pod, as the mutations leave it.
    pub find: for<'a> fn(&'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>>,
}

/// How a policy's exceptions apply to a check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excusal {
    /// Each container is excused on its own.
    EachContainer,
    /// The finding is about the whole pod, which is excused if any of its containers is.
    WholePod,
    /// Each container is excused on its own, but no message advises that, because no workload needs it.
    NotAdvised,
}

impl Check {
    /// What this policy does about the check.
    pub fn action(&self, policy: &Policy) -> CheckAction {
        policy.actions.get(self.rule.id).copied().unwrap_or(self.default_action)
    }

    /// Whether an exception is for this check.
    pub fn is_named_by(&self, exception: &Exception) -> bool {
        exception.checks.iter().any(|id| id == self.rule.id)
    }
}
