//! The ConfigMaps and Secrets that can set a container's NVIDIA_VISIBLE_DEVICES.

use super::classified_container::{ClassifiedContainer, Holding};
use super::classified_pod::ClassifiedPod;
use super::facts::LookupKind;
use super::fraction;
use crate::k8s::{EnvFromSource, KeyReference};

/// The ConfigMap keys that a new pod's fractions will take their GPU from. A stored pod's binder has written them.
pub fn binder_references<'s, 'a>(
    pod: &'s ClassifiedPod<'a>,
) -> impl Iterator<Item = (&'s ClassifiedContainer<'a>, &'a KeyReference<'a>)> {
    let fractions = pod.holding(Holding::Fraction).filter(|_| pod.input.is_creation());
    fractions.filter_map(|container| Some((container, fraction::binder_reference(container.spec)?)))
}

/// The ConfigMaps and Secrets whose keys become the container's variables as they are, with their place in `envFrom`.
pub fn whole_sources<'a>(
    container: &ClassifiedContainer<'a>,
) -> impl Iterator<Item = (usize, LookupKind, &'a str)> + use<'a> {
    let unprefixed = container.spec.env_from.indexed().filter(|(_, source)| source.prefix.is_empty());
    unprefixed.flat_map(|(index, source)| env_from_objects(source).map(move |(kind, name)| (index, kind, name)))
}

/// The objects that an item of `envFrom` names. The API server allows only one, but we see pods before it checks that.
pub fn env_from_objects<'a>(source: &'a EnvFromSource) -> impl Iterator<Item = (LookupKind, &'a str)> {
    [(LookupKind::ConfigMap, &source.config_map_ref), (LookupKind::Secret, &source.secret_ref)]
        .into_iter()
        .filter_map(|(kind, reference)| Some((kind, &*reference.get()?.name)))
}
