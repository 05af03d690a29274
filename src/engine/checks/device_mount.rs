//! `device-mount`: NVIDIA's runtime can read GPU requests from mount points, which beat
//! NVIDIA_VISIBLE_DEVICES. It asks for no separator after the folder's name, so neither do we.

use crate::engine::hit::{Hit, request_a_gpu};
use crate::engine::host_paths::clean_path;
use crate::engine::subject::Subject;
use crate::text::Quoted;

const REQUEST_FOLDER: &str = "/var/run/nvidia-container-devices";
const FIX: &str = concat!("Remove it from volumeMounts; to use a GPU, ", request_a_gpu!(), ".");

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for member in subject.restricted() {
        let mut found =
            |index, cause: String| hits.push(Hit::on(member, &format!("/volumeMounts/{index}"), cause, FIX));
        for (index, mount) in member.container.volume_mounts.indexed() {
            if mount.mount_path.contains("nvidia") && clean_path(&[&mount.mount_path]).starts_with(REQUEST_FOLDER) {
                found(index, format!("the mount at {} takes GPUs without a request", Quoted(&mount.mount_path)));
            }
        }
        for (index, source) in subject.host_paths.mounted_by(member.container) {
            if source.starts_with("/dev/nvidia") {
                found(index, format!("mounting the node's {} bypasses GPU requests", Quoted(&source)));
            }
        }
    }
    hits
}
