//! `device-mount`: NVIDIA's runtime can read GPU requests from mount points, which beat
//! NVIDIA_VISIBLE_DEVICES. It asks for no separator after the folder's name, so neither do we.

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, clean_path};
use crate::policy::CheckAction;
use crate::rules::rule_match::{RuleMatch, request_a_gpu};
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "device-mount", summary: "A mount takes GPUs without a request" },
    default_action: CheckAction::Deny,
    excusal: Excusal::EachContainer,
    find,
};

const REQUEST_FOLDER: &str = "/var/run/nvidia-container-devices";
const FIX: &str = concat!("Remove it from volumeMounts; to use a GPU, ", request_a_gpu!(), ".");

/// Finds the mounts that NVIDIA's runtime could take for a request.
pub fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let mut matches = Vec::new();
    for container in pod.non_exempt_containers() {
        let mut found = |index, cause: String| {
            matches.push(RuleMatch::on(container, &format!("/volumeMounts/{index}"), cause, FIX))
        };
        for (index, mount) in container.spec.volume_mounts.indexed() {
            if mount.mount_path.contains("nvidia") && clean_path(&[&mount.mount_path]).starts_with(REQUEST_FOLDER) {
                found(index, format!("the mount at {} takes GPUs without a request", Quoted(&mount.mount_path)));
            }
        }
        for (index, host_path) in pod.host_paths.mounted_by(container.spec) {
            if host_path.starts_with("/dev/nvidia") {
                found(index, format!("mounting the node's {} bypasses GPU requests", Quoted(&host_path)));
            }
        }
    }
    matches
}
