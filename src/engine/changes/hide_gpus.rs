//! `hide-gpus`. CUDA images set NVIDIA_VISIBLE_DEVICES=all, so under NVIDIA's runtime a container that
//! requests no GPU gets every one. `void` cancels that, and an empty CUDA_VISIBLE_DEVICES makes CUDA
//! programs use the CPU where devices are visible all the same.

use super::env_table::Plan;
use crate::engine::hit::{FOR_NODE_AGENTS, Hit, request_a_gpu};
use crate::engine::member::{Holding, Role};
use crate::engine::subject::Subject;
use crate::pod::Variable;

pub fn change(plan: &Plan) -> Option<Hit<'static>> {
    plan.hiding().next()?;
    let (cause, fix) = match (plan.member.holding, plan.member.role) {
        (_, Role::Ephemeral) => ("a debug container cannot request a GPU, so GPUs are hidden", USE_EXEC),
        (Holding::Nothing, _) if plan.member.failing_requests().next().is_some() => {
            ("the request would not be allocated, so GPUs are hidden", "Correct it to use one.")
        }
        (Holding::Nothing, _) => {
            ("no GPU is requested, so GPUs are hidden", concat!("To use one, ", request_a_gpu!(), "."))
        }
        _ if plan.hiding().all(|edit| edit.variable == Variable::Amd) => {
            ("AMD GPUs are hidden, as none is requested", "The requested device still arrives.")
        }
        _ => ("NVIDIA GPUs that are not assigned are hidden", "The requested device still arrives."),
    };
    Some(Hit::on(plan.member, "", cause, fix))
}

pub fn warning(subject: &Subject, plan: &Plan) -> Option<Hit<'static>> {
    let (field, values) = plan.overridden(plan.hiding())?;
    let asks_for_libraries = plan.hiding().any(|edit| {
        edit.variable == Variable::Nvidia && edit.overridden.is_some_and(|entry| entry.literal() == Some("none"))
    });
    let fix = match (plan.member.holding, plan.member.role) {
        _ if asks_for_libraries => FOR_DRIVER_LIBRARIES,
        (_, Role::Ephemeral) => USE_EXEC,
        (Holding::Nothing, _) if subject.is_daemon_set_pod() => FOR_NODE_AGENTS,
        (Holding::Nothing, _) => concat!("Delete that from env; to use a GPU, ", request_a_gpu!(), "."),
        _ => "Delete that from env; the requested device still arrives.",
    };
    Some(Hit::on(plan.member, &field, format!("{values} will be overridden to hide unrequested GPUs"), fix))
}

const USE_EXEC: &str = "To see a container's GPUs, use kubectl exec.";
const FOR_DRIVER_LIBRARIES: &str =
    "Delete that from env; if the driver's libraries are needed, ask your cluster admin for allowDriverLibraries.";
