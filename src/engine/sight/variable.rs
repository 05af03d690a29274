//! The NVIDIA_VISIBLE_DEVICES that a pod gives a container, worked out as the kubelet does it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::engine::facts::{Lookup, LookupKind};
use crate::engine::lookups;
use crate::pod::{Container, Variable};

/// What NVIDIA's runtime makes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Devices {
    None,
    Some,
    All,
}

impl Devices {
    fn of(value: &str) -> Self {
        let items = || value.split(',').map(str::trim).filter(|item| !item.is_empty());
        match items().find(|item| *item == "none" || item.eq_ignore_ascii_case("all")) {
            _ if items().next().is_none() || items().any(|item| item == "void") => Self::None,
            Some("none") => Self::None,
            Some(_) => Self::All,
            None => Self::Some,
        }
    }
}

/// The keys of a ConfigMap or Secret. Values are not kept, so they cannot be printed.
#[derive(Debug, Default)]
pub struct Keys(BTreeMap<String, Devices>);

impl Keys {
    pub fn read(kind: LookupKind, object: &Value) -> Self {
        let devices = |value: &str| match kind {
            LookupKind::Secret => {
                Devices::of(&String::from_utf8_lossy(&BASE64_STANDARD.decode(value).unwrap_or_default()))
            }
            _ => Devices::of(value),
        };
        let data = object["data"].as_object().into_iter().flatten();
        Self(data.map(|(key, value)| (key.clone(), devices(value.as_str().unwrap_or_default()))).collect())
    }
}

/// An object that does not exist has no keys. One that could not be read has no entry.
pub type Sources = BTreeMap<Lookup, Keys>;

/// A place that may set the variable.
pub enum Origin<'a> {
    Literal(&'a str),
    /// A `valueFrom` of another kind, or a `$(VAR)`.
    Computed,
    Key {
        object: Lookup,
        key: &'a str,
        is_env_from: bool,
        is_optional: bool,
    },
}

/// The strongest first, as far as the first that is sure to set it.
pub fn origins<'a>(container: &'a Container) -> Vec<Origin<'a>> {
    let object = |kind, name: &str| Lookup { kind, name: name.to_owned() };
    let env = container.env.entries(Variable::Nvidia).rev().map(|entry| {
        let config_map = entry.config_map_key().map(|reference| (LookupKind::ConfigMap, reference));
        match (entry.literal(), config_map.or(entry.secret_key().map(|reference| (LookupKind::Secret, reference)))) {
            (Some(value), _) if !value.contains("$(") => Origin::Literal(value),
            (_, Some((kind, reference))) => Origin::Key {
                object: object(kind, &reference.name),
                key: &reference.key,
                is_env_from: false,
                is_optional: reference.is_optional(),
            },
            _ => Origin::Computed,
        }
    });
    let env_from = container.env_from.iter().rev().filter_map(|source| {
        let (key, (kind, name)) = (source.key_for(Variable::Nvidia)?, lookups::objects(source).next()?);
        Some(Origin::Key { object: object(kind, name), key, is_env_from: true, is_optional: true })
    });
    let mut origins: Vec<_> = env.chain(env_from).collect();
    let decisive = origins.iter().position(|origin| !matches!(origin, Origin::Key { is_optional: true, .. }));
    origins.truncate(decisive.map_or(usize::MAX, |place| place + 1));
    origins
}

#[derive(Default)]
pub struct Setting<'a> {
    /// Where it is set, and to what if that is known.
    pub set: Option<(Origin<'a>, Option<Devices>)>,
    /// An object that could not be read may override it.
    pub is_in_doubt: bool,
}

pub fn setting<'a>(container: &'a Container, sources: &Sources) -> Setting<'a> {
    let mut setting = Setting::default();
    for origin in origins(container) {
        let devices = match &origin {
            Origin::Literal(value) => Some(Devices::of(value)),
            Origin::Computed => None,
            Origin::Key { object, key, is_optional, .. } => {
                setting.is_in_doubt |= !sources.contains_key(object);
                match sources.get(object).and_then(|keys| keys.0.get(*key)) {
                    None if *is_optional => continue,
                    devices => devices.copied(),
                }
            }
        };
        setting.set = Some((origin, devices));
        break;
    }
    setting
}

#[cfg(test)]
mod tests {
    use super::Devices;

    #[test]
    fn values_mean_what_they_do_to_the_runtime() {
        for (expected, values) in [
            (Devices::None, &["", ",", "void", " void ", "void,0", "all,void", "none", "none,0", "none,all"][..]),
            (Devices::All, &["all", "ALL", "all,none", "0, all"]),
            (Devices::Some, &["0", "0,1", "GPU-b", "runtime.nvidia.com/gpu=0"]),
        ] {
            values.iter().for_each(|value| assert_eq!(Devices::of(value), expected, "{value:?}"));
        }
    }
}
