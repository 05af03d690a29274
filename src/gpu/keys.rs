//! What the keys of a ConfigMap or Secret would give a container, as values of NVIDIA_VISIBLE_DEVICES.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::k8s::Variable;

/// Run:ai's binder writes the GPU of a fraction to this key of a ConfigMap.
pub const RUN_AI_KEY: &str = "RUNAI-VISIBLE-DEVICES";

/// The keys that an admitted pod can take the variable from. The guard `envKey` is generated from this list.
pub const GUARDED_KEYS: [&str; 2] = [Variable::Nvidia.name(), RUN_AI_KEY];

/// What NVIDIA's runtime makes of a value of NVIDIA_VISIBLE_DEVICES.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestedDevices {
    None,
    /// The value `none`. It loads the driver's libraries, and on some nodes gives devices too.
    DriverLibraries,
    Some,
    All,
}

impl RequestedDevices {
    /// Reads a value as the runtime does: a list, in which `void` cancels everything.
    pub fn of(value: &str) -> Self {
        let items = || value.split(',').map(str::trim).filter(|item| !item.is_empty());
        match items().find(|item| *item == "none" || item.eq_ignore_ascii_case("all")) {
            _ if items().next().is_none() || items().any(|item| item == "void") => Self::None,
            Some("none") => Self::DriverLibraries,
            Some(_) => Self::All,
            None => Self::Some,
        }
    }
}

/// The keys of a ConfigMap or Secret. Values are not kept, so they cannot be printed.
#[derive(Clone, Debug, Default)]
pub struct ObjectKeys(BTreeMap<String, RequestedDevices>);

impl ObjectKeys {
    /// Reads a ConfigMap, or a Secret as it is stored or written.
    pub fn read(object: &Value, is_secret: bool) -> Self {
        let mut keys = BTreeMap::new();
        for (field, is_encoded) in [("data", is_secret), ("stringData", false)] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                let devices = match (value.as_str(), is_encoded) {
                    (Some(text), true) => RequestedDevices::of(&String::from_utf8_lossy(
                        &BASE64_STANDARD.decode(text).unwrap_or_default(),
                    )),
                    (Some(text), false) => RequestedDevices::of(text),
                    (None, _) => RequestedDevices::Some,
                };
                keys.insert(key.clone(), devices);
            }
        }
        Self(keys)
    }

    /// The keys of a Secret, when all that is known is whether it holds the variable.
    pub fn of_probed_secret(holds_variable: bool) -> Self {
        Self(holds_variable.then(|| (Variable::Nvidia.name().to_owned(), RequestedDevices::Some)).into_iter().collect())
    }

    /// Drops the keys that admission never asks about, so that a large object is not held during a review.
    pub fn only_guarded(mut self) -> Self {
        self.0.retain(|key, _| GUARDED_KEYS.contains(&key.as_str()));
        self
    }

    /// What the key's value asks for. `None` is a key that is not there.
    pub fn get(&self, key: &str) -> Option<RequestedDevices> {
        self.0.get(key).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::RequestedDevices;

    #[test]
    fn values_mean_what_they_do_to_the_runtime() {
        for (expected, values) in [
            (RequestedDevices::None, &["", ",", "void", " void ", "void,0", "all,void"][..]),
            (RequestedDevices::DriverLibraries, &["none", "none,0", "none,all"]),
            (RequestedDevices::All, &["all", "ALL", "all,none", "0, all"]),
            (RequestedDevices::Some, &["0", "0,1", "GPU-b", "runtime.nvidia.com/gpu=0"]),
        ] {
            values.iter().for_each(|value| assert_eq!(RequestedDevices::of(value), expected, "{value:?}"));
        }
    }
}
