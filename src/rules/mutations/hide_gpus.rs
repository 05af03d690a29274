//! `hide-gpus`. CUDA images set NVIDIA_VISIBLE_DEVICES=all, so under NVIDIA's runtime a container that
//! requests no GPU gets every one. `void` cancels that, and an empty CUDA_VISIBLE_DEVICES makes CUDA
//! programs use the CPU where devices are visible all the same.

use crate::gpu::{ClassifiedPod, ContainerRole, EnvEdits, Holding};
use crate::k8s::Variable;
use crate::rules::rule_match::{FOR_NODE_AGENTS, RuleMatch, request_a_gpu};
use crate::rules::verdict::Rule;

/// The id and summary of this rule.
pub const RULE: Rule =
    Rule { id: "hide-gpus", summary: "GPUs are hidden from a container that was not allocated them" };

pub fn change(plan: &EnvEdits) -> Option<RuleMatch<'static>> {
    plan.hiding().next()?;
    let (cause, fix) = match (plan.container.holding, plan.container.role) {
        (_, ContainerRole::Ephemeral) => ("a debug container cannot request a GPU, so GPUs are hidden", USE_EXEC),
        (Holding::Nothing, _) if plan.container.failing_requests().next().is_some() => {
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
    Some(RuleMatch::on(plan.container, "", cause, fix))
}

pub fn warning(pod: &ClassifiedPod, plan: &EnvEdits) -> Option<RuleMatch<'static>> {
    let (field, values) = plan.overridden(plan.hiding())?;
    let asks_for_libraries = plan.hiding().any(|edit| {
        edit.variable == Variable::Nvidia && edit.overridden.is_some_and(|entry| entry.literal() == Some("none"))
    });
    let fix = match (plan.container.holding, plan.container.role) {
        _ if asks_for_libraries => FOR_DRIVER_LIBRARIES,
        (_, ContainerRole::Ephemeral) => USE_EXEC,
        (Holding::Nothing, _) if pod.is_daemon_set_pod() => FOR_NODE_AGENTS,
        (Holding::Nothing, _) => concat!("Delete that from env; to use a GPU, ", request_a_gpu!(), "."),
        _ => "Delete that from env; the requested device still arrives.",
    };
    Some(RuleMatch::on(plan.container, &field, format!("{values} will be overridden to hide unrequested GPUs"), fix))
}

const USE_EXEC: &str = "To see a container's GPUs, use kubectl exec.";
const FOR_DRIVER_LIBRARIES: &str =
    "Delete that from env; if the driver's libraries are needed, ask your cluster admin for allowDriverLibraries.";
