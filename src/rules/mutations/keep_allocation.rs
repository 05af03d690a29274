//! `keep-allocation`. A pod's own variables beat the device plugin's, so `all` would give a container
//! more GPUs than it was allocated, and `void` or an empty CUDA_VISIBLE_DEVICES would give it none.

use crate::gpu::{EnvEdits, VariableEdit};
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;

/// The id and summary of this rule.
pub const RULE: Rule =
    Rule { id: "keep-allocation", summary: "Variables that would override a GPU allocation are removed" };

/// Describes the edits that keep a container to its allocation, if there are any.
pub fn change(edits: &EnvEdits) -> Option<RuleMatch<'static>> {
    let variables: Vec<_> = edits.keeping_allocation().map(VariableEdit::name).collect();
    let verb = if variables.len() == 1 { "is" } else { "are" };
    let fate =
        if edits.keeping_allocation().all(|edit| edit.value.is_none()) { "removed from" } else { "overridden in" };
    if variables.is_empty() {
        return None;
    }
    let cause = format!("{} {verb} {fate} env", variables.join(" and "));
    Some(RuleMatch::on(edits.container, "/env", cause, "The cluster sets which GPUs a container sees."))
}

/// Warns if those edits override a value that the author wrote.
pub fn warning(edits: &EnvEdits) -> Option<RuleMatch<'static>> {
    let (field, values) = edits.overridden(edits.keeping_allocation())?;
    Some(RuleMatch::on(
        edits.container,
        &field,
        format!("{values} will be removed, as it would override the GPUs that the cluster assigns"),
        "Delete it from env; for more GPUs, raise the number under resources.limits.",
    ))
}
