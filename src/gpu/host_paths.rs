//! The parts of the node's file system that containers mount.

use std::collections::HashMap;

use crate::k8s::{Container, PodSpec};
use crate::text::clip;

/// Rules read only how a path starts, and every mount of a volume copies the path, so longer ones are cut.
const LONGEST_KEPT: usize = 256;

/// The cleaned paths of a pod's hostPath volumes, by the volume's name.
pub struct HostPaths<'a>(HashMap<&'a str, String>);

impl<'a> HostPaths<'a> {
    /// Collects the hostPath volumes of a pod.
    pub fn new(spec: &'a PodSpec) -> Self {
        let paths = spec.volumes.iter().filter_map(|volume| {
            let path = clean_path(&[&volume.host_path.get()?.path]);
            Some((&*volume.name, clip(&path, LONGEST_KEPT).into_owned()))
        });
        Self(paths.collect())
    }

    /// Returns each hostPath mount's index in `volumeMounts`, and its cleaned path on the node.
    pub fn mounted_by(&self, container: &Container) -> impl Iterator<Item = (usize, String)> {
        container.volume_mounts.indexed().filter_map(|(index, mount)| {
            Some((index, clean_path(&[self.0.get(&*mount.name)?, &mount.sub_path, &mount.sub_path_expr])))
        })
    }
}

/// Joins paths and resolves `.`, `..` and doubled slashes, as the container runtime does.
pub fn clean_path(paths: &[&str]) -> String {
    let mut clean = String::new();
    for part in paths.iter().flat_map(|path| path.split('/')) {
        match part {
            "" | "." => {}
            ".." => clean.truncate(clean.rfind('/').unwrap_or(0)),
            name => clean.extend(["/", name]),
        }
    }
    clean
}
