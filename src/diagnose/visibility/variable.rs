//! The NVIDIA_VISIBLE_DEVICES that a pod gives a container, worked out as the kubelet does it.

use crate::gpu::{Answer, Facts, Lookup, LookupKind, RequestedDevices, env_from_objects};
use crate::k8s::{Container, EnvEntry, Variable};

/// A place that may set the variable.
pub enum VariableOrigin<'a> {
    Literal(&'a str),
    /// The value comes from a `valueFrom` of another kind, or from a `$(VAR)`.
    Computed,
    Key {
        object: Lookup,
        key: &'a str,
        is_env_from: bool,
        is_optional: bool,
    },
}

impl<'a> VariableOrigin<'a> {
    /// Where an entry of `env` takes its value from.
    pub fn of(entry: &'a EnvEntry) -> Self {
        let config_map = entry.config_map_key().map(|reference| (LookupKind::ConfigMap, reference));
        match (entry.literal(), config_map.or(entry.secret_key().map(|reference| (LookupKind::Secret, reference)))) {
            (Some(value), _) if !value.contains("$(") => Self::Literal(value),
            (_, Some((kind, reference))) => Self::Key {
                object: Lookup { kind, name: reference.name.to_string() },
                key: &reference.key,
                is_env_from: false,
                is_optional: reference.is_optional(),
            },
            _ => Self::Computed,
        }
    }
}

/// The places that may set the variable, the strongest first, as far as the first that is sure to set it.
pub fn origins<'a>(container: &'a Container) -> Vec<VariableOrigin<'a>> {
    let object = |kind, name: &str| Lookup { kind, name: name.to_owned() };
    let env = container.env.effective_entries(Variable::Nvidia).map(VariableOrigin::of);
    let env_from = container.env_from.iter().rev().filter_map(|source| {
        let (key, (kind, name)) = (source.key_for(Variable::Nvidia)?, env_from_objects(source).next()?);
        Some(VariableOrigin::Key { object: object(kind, name), key, is_env_from: true, is_optional: true })
    });
    let mut origins: Vec<_> = env.chain(env_from).collect();
    let decisive = origins.iter().position(|origin| !matches!(origin, VariableOrigin::Key { is_optional: true, .. }));
    origins.truncate(decisive.map_or(usize::MAX, |place| place + 1));
    origins
}

/// What is known of a container's NVIDIA_VISIBLE_DEVICES.
#[derive(Default)]
pub struct VariableSetting<'a> {
    /// Where the variable is set, and to what if that is known.
    pub set: Option<(VariableOrigin<'a>, Option<RequestedDevices>)>,
    /// Whether an object that could not be read may override the value.
    pub is_in_doubt: bool,
}

/// Works out where a container's variable is set, and to what.
pub fn setting<'a>(container: &'a Container, facts: Facts) -> VariableSetting<'a> {
    let mut setting = VariableSetting::default();
    for origin in origins(container) {
        let devices = match &origin {
            VariableOrigin::Literal(value) => Some(RequestedDevices::of(value)),
            VariableOrigin::Computed => None,
            VariableOrigin::Key { object, key, is_optional, .. } => {
                setting.is_in_doubt |= matches!(facts.answer(object.kind, &object.name), None | Some(Answer::Failed));
                match facts.key(object.kind, &object.name, key) {
                    None if *is_optional => continue,
                    devices => devices,
                }
            }
        };
        setting.set = Some((origin, devices));
        break;
    }
    setting
}
