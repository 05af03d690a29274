//! Reads what became of a probe's container from its pod's status.

use serde_json::Value;

use crate::diagnose::doctor::test_pod::CONTAINER;

const PULL_FAILURES: &[&str] =
    &["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError"];
const START_FAILURES: &[&str] = &["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

/// How a probe's pod ended. Each text is Kubernetes' own message, or a sentence of ours.
#[derive(Debug, PartialEq)]
pub enum PodEnding {
    /// The container ran, and had these of the GPUs' device files.
    Listed(Vec<String>),
    ImageNotPulled(String),
    NoShell,
    /// Another pod took the GPU first.
    NoFreeGpu,
    Failed(String),
    Interrupted,
}

/// How the pod has ended. `None` is a pod that may still answer.
pub fn ending(pod: &Value, request: Option<&str>) -> Option<PodEnding> {
    let status = &pod["status"];
    let find = |list: &str, field: &str, wanted: &str| {
        status[list]
            .as_array()
            .and_then(|items| items.iter().find(|item| item[field] == wanted))
            .unwrap_or(&Value::Null)
    };
    let state = &find("containerStatuses", "name", CONTAINER)["state"];
    let (terminated, waiting, scheduled) =
        (&state["terminated"], &state["waiting"], find("conditions", "type", "PodScheduled"));
    let reason = waiting["reason"].as_str().unwrap_or_default();

    if let Some(names) = message(terminated).strip_prefix("devices: ").filter(|_| terminated["exitCode"] == 0) {
        return Some(PodEnding::Listed(names.split_whitespace().filter(is_device_file).map(str::to_owned).collect()));
    }
    // A kubelet that refuses a pod says why for the pod as a whole.
    let failure = if status["phase"] == "Failed" && !message(status).is_empty() {
        message(status).to_owned()
    } else if scheduled["reason"] == "Unschedulable" {
        message(scheduled).to_owned()
    } else if PULL_FAILURES.contains(&reason) {
        return Some(PodEnding::ImageNotPulled(message(waiting).to_owned()));
    } else if START_FAILURES.contains(&reason) {
        message(waiting).to_owned()
    } else if terminated.is_object() {
        format!(
            "Its container ended with status {} and listed no devices. {}",
            terminated["exitCode"],
            message(terminated)
        )
    } else {
        return None;
    };
    Some(if failure.contains("executable file") && failure.contains("not found") {
        PodEnding::NoShell
    } else if request.is_some_and(|resource| failure.contains(&format!("Insufficient {resource}"))) {
        PodEnding::NoFreeGpu
    } else {
        PodEnding::Failed(failure.trim_end().to_owned())
    })
}

fn message(object: &Value) -> &str {
    object["message"].as_str().unwrap_or_default()
}

/// A shell prints a pattern that matches nothing as it is, and that does not end with a digit.
fn is_device_file(name: &&str) -> bool {
    name.ends_with(|last: char| last.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of_status(status: Value) -> Option<PodEnding> {
        ending(&json!({"status": status}), Some("nvidia.com/gpu"))
    }

    fn of_state(state: Value) -> Option<PodEnding> {
        let sidecar = json!({"name": "proxy", "state": {"terminated": {"exitCode": 1}}});
        of_status(json!({"containerStatuses": [sidecar, {"name": CONTAINER, "state": state}]}))
    }

    #[test]
    fn only_a_container_that_printed_its_list_has_answered() {
        let ended = |code: u8, message: &str| of_state(json!({"terminated": {"exitCode": code, "message": message}}));
        let listed = PodEnding::Listed(vec!["/dev/nvidia3".into()]);
        assert_eq!(ended(0, "devices: /dev/nvidia3 /dev/dri/renderD*\n"), Some(listed));
        assert_eq!(ended(0, "devices: /dev/nvidia[0-9]* /dev/dri/renderD*\n"), Some(PodEnding::Listed(vec![])));
        std::assert_matches!(ended(0, ""), Some(PodEnding::Failed(_)));
        std::assert_matches!(ended(137, "devices: "), Some(PodEnding::Failed(_)));
        assert_eq!(of_state(json!({"waiting": {"reason": "ContainerCreating"}})), None);
        assert_eq!(of_status(json!({"phase": "Pending"})), None);
    }

    #[test]
    fn a_container_that_cannot_start_has_its_cause() {
        let cri_o = json!({"reason": "CreateContainerError", "message": "executable file `sh` not found in $PATH"});
        assert_eq!(of_state(json!({"waiting": cri_o})), Some(PodEnding::NoShell));
        let unscheduled = |message: &str| {
            of_status(json!({"conditions": [{"type": "PodScheduled", "reason": "Unschedulable", "message": message}]}))
        };
        assert_eq!(unscheduled("1 Insufficient nvidia.com/gpu."), Some(PodEnding::NoFreeGpu));
        assert_eq!(unscheduled("1 Insufficient cpu."), Some(PodEnding::Failed("1 Insufficient cpu.".into())));
        let refused = of_status(json!({"phase": "Failed", "message": "Pod was rejected"}));
        assert_eq!(refused, Some(PodEnding::Failed("Pod was rejected".into())));
    }
}
