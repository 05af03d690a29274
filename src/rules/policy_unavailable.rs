//! `policy-unavailable`: the namespace's policy is missing or invalid, so no pod can be judged.

use super::verdict::Rule;

/// The id and summary of this rule.
pub const RULE: Rule = Rule { id: "policy-unavailable", summary: "The namespace's policy is missing or invalid" };
