//! KAI's and Run:ai's fractions of a GPU, which are asked for by annotation.

use std::collections::HashMap;

use super::annotations;
use super::annotations::{CONTAINER_FRACTIONS, FRACTION_CONTAINER, POD_FRACTIONS};
use super::keys::{GUARDED_KEYS, RUN_AI_KEY};
use crate::k8s::{Container, KeyReference, Metadata, PodSpec, Variable, quantity};

const RUN_AI_SCHEDULER: &str = "runai-scheduler";

/// Whether the pod names the scheduler of KAI or of Run:ai.
pub fn is_their_scheduler(spec: &PodSpec) -> bool {
    spec.scheduler_name == "kai-scheduler" || spec.scheduler_name == RUN_AI_SCHEDULER
}

/// The names of the containers that an annotation points at, each with that annotation's key.
pub fn targets<'a>(metadata: &'a Metadata, spec: &'a PodSpec) -> HashMap<&'a str, &'a str> {
    let target = |key: &'a str| match POD_FRACTIONS.contains(&key) {
        true => target_of_pod_fraction(metadata, spec),
        false => CONTAINER_FRACTIONS.iter().find_map(|pattern| annotations::capture(pattern, key)),
    };
    let annotations = metadata.annotations.iter();
    annotations.filter_map(|(key, size)| Some((target(key).filter(|_| quantity::count(size) > 0)?, key))).collect()
}

fn target_of_pod_fraction<'a>(metadata: &'a Metadata, spec: &'a PodSpec) -> Option<&'a str> {
    let first = spec.containers.iter().next();
    // Some releases of Run:ai ignore the name, and hand the fraction to the first container.
    let is_name_ignored = spec.scheduler_name == RUN_AI_SCHEDULER
        && first.and_then(binder_reference).is_some_and(|reference| reference.key == RUN_AI_KEY);
    let named = metadata.annotations.get(FRACTION_CONTAINER).filter(|name| !name.is_empty() && !is_name_ignored);
    named.or(first.map(|container| &*container.name))
}

/// The ConfigMap key through which a binder hands over a fraction, if that is the container's only entry for the
/// variable. The reference must be required, because an optional one could let the image's value through.
pub fn binder_reference<'a>(container: &'a Container) -> Option<&'a KeyReference<'a>> {
    let mut entries = container.env.entries(Variable::Nvidia);
    let (Some(entry), None) = (entries.next(), entries.next()) else { return None };
    entry.required_config_map_key().filter(|reference| GUARDED_KEYS.contains(&&*reference.key))
}
