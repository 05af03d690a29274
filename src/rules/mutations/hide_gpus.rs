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

/// Describes the edits that hide GPUs from a container, if there are any.
pub fn change(edits: &EnvEdits) -> Option<RuleMatch<'static>> {
    edits.hiding().next()?;
    let (cause, fix) = match (edits.container.holding, edits.container.role) {
        (_, ContainerRole::Ephemeral) => ("a debug container cannot request a GPU, so GPUs are hidden", USE_EXEC),
        (Holding::Nothing, _) if edits.container.failing_requests().next().is_some() => {
            ("the request would not be allocated, so GPUs are hidden", "Correct it to use one.")
        }
        (Holding::Nothing, _) => {
            ("no GPU is requested, so GPUs are hidden", concat!("To use one, ", request_a_gpu!(), "."))
        }
        _ if edits.hiding().all(|edit| edit.variable == Variable::Amd) => {
            ("AMD GPUs are hidden, as none is requested", "The requested device still arrives.")
        }
        _ => ("NVIDIA GPUs that are not assigned are hidden", "The requested device still arrives."),
    };
    Some(RuleMatch::on(edits.container, "", cause, fix))
}

/// Warns if hiding overrides a value that the author wrote.
pub fn warning(pod: &ClassifiedPod, edits: &EnvEdits) -> Option<RuleMatch<'static>> {
    let (field, values) = edits.overridden(edits.hiding())?;
    let asks_for_libraries = edits.hiding().any(|edit| {
        edit.variable == Variable::Nvidia && edit.overridden.is_some_and(|entry| entry.literal() == Some("none"))
    });
    let fix = match (edits.container.holding, edits.container.role) {
        _ if asks_for_libraries => FOR_DRIVER_LIBRARIES,
        (_, ContainerRole::Ephemeral) => USE_EXEC,
        (Holding::Nothing, _) if pod.is_daemon_set_pod() => FOR_NODE_AGENTS,
        (Holding::Nothing, _) => concat!("Delete that from env; to use a GPU, ", request_a_gpu!(), "."),
        _ => "Delete that from env; the requested device still arrives.",
    };
    Some(RuleMatch::on(edits.container, &field, format!("{values} will be overridden to hide unrequested GPUs"), fix))
}

const USE_EXEC: &str = "To see a container's GPUs, use kubectl exec.";
const FOR_DRIVER_LIBRARIES: &str =
    "Delete that from env; if the driver's libraries are needed, ask your cluster admin for allowDriverLibraries.";
