//! `exposed-container`: the GPU variables are not as the table wants them, and it is too late to
//! change them. A webhook that runs after our last call can add a container or a GPU, and an update
//! can swap the image that an exemption named.

use crate::engine::changes::env_table::{self, Plan};
use crate::engine::hit::Hit;
use crate::engine::question::Occasion;
use crate::engine::subject::Subject;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    if subject.question.makes_changes() {
        return Vec::new();
    }
    let fix = match subject.question.occasion {
        Occasion::Update { .. } => "That cannot be fixed in an existing pod: delete it and create it again.",
        _ => {
            "Another webhook changed the pod, or the policy just changed. Try again; if it persists, tell your cluster admin."
        }
    };
    let plans = subject.members.iter().map(|member| env_table::plan(subject, member)).filter(Plan::is_needed);
    plans
        .map(|plan| Hit::on(plan.member, "/env", "the GPUs that would be visible are not the ones requested", fix))
        .collect()
}
