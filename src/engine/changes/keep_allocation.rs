//! `keep-allocation`. A pod's own variables beat the device plugin's, so `all` would give a container
//! more GPUs than it was allocated, and `void` or an empty CUDA_VISIBLE_DEVICES would give it none.

use super::env_table::Plan;
use crate::engine::hit::Hit;

pub fn change(plan: &Plan) -> Option<Hit<'static>> {
    let variables: Vec<_> = plan.revealing().map(|edit| edit.variable.name()).collect();
    let cause = match variables[..] {
        [] => return None,
        [one] => format!("{one} is removed from env"),
        _ => format!("{} are removed from env", variables.join(" and ")),
    };
    Some(Hit::on(plan.member, "/env", cause, "The cluster sets which GPUs a container sees."))
}

pub fn warning(plan: &Plan) -> Option<Hit<'static>> {
    let (field, values) = plan.overridden(plan.revealing())?;
    Some(Hit::on(
        plan.member,
        &field,
        format!("{values} will be removed, as it would override the GPUs that the cluster assigns"),
        "Delete it from env; for more GPUs, raise the number under resources.limits.",
    ))
}
