//! KAI's and Run:ai's fractions of a GPU, which are asked for by annotation.

use std::collections::HashMap;

use crate::pod::{Metadata, PodSpec, quantity};

pub fn is_their_scheduler(spec: &PodSpec) -> bool {
    matches!(&*spec.scheduler_name, "kai-scheduler" | "runai-scheduler")
}

/// The names of the containers that an annotation points at, each with that annotation's key.
pub fn targets<'a>(metadata: &'a Metadata, spec: &'a PodSpec) -> HashMap<&'a str, &'a str> {
    let target = |key: &'a str| match key {
        "gpu-fraction" | "gpu-memory" => {
            let named = metadata.annotations.get("gpu-fraction-container-name").filter(|name| !name.is_empty());
            named.or_else(|| Some(&*spec.containers.iter().next()?.name))
        }
        _ => [
            ("nvidia.com/container.", ".gpu-memory.request"),
            ("nvidia.com/container.", ".gpu-memory.limit"),
            ("kai.scheduler/container.", ".gpu-memory.portion.limit"),
        ]
        .into_iter()
        .find_map(|(prefix, suffix)| key.strip_prefix(prefix)?.strip_suffix(suffix)),
    };
    let annotations = metadata.annotations.iter();
    annotations.filter_map(|(key, size)| Some((target(key).filter(|_| quantity::count(size) > 0)?, key))).collect()
}
