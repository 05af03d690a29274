//! A container's `env` and `envFrom`. Only the entries for GPU variables are kept, so other
//! values cannot reach a message or a log.

use std::fmt;

use serde::de::{Error, SeqAccess};
use serde::{Deserialize, Deserializer};
use strum::VariantArray;

use super::item_limit;
use super::lenient::{FromCollection, Mapping, Text};
use super::named::Named;

/// The most entries that one `env` may have. More do not fit in the 3 MiB that an API server accepts, unless most have
/// no name.
const LONGEST_ENV: usize = 250_000;

/// A variable that decides which GPUs a container sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Variable {
    /// NVIDIA's runtime reads this variable once, to decide which devices to mount.
    Nvidia,
    /// CUDA and HIP read this variable inside the process.
    Cuda,
    /// AMD's optional runtime reads this variable, as NVIDIA's reads its own.
    Amd,
    /// Docker Swarm's family of variables. Both runtimes can be set up to prefer them to their own.
    Swarm,
}

impl Variable {
    /// The variable's name. For Swarm's family, this is the start of every name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Nvidia => "NVIDIA_VISIBLE_DEVICES",
            Self::Cuda => "CUDA_VISIBLE_DEVICES",
            Self::Amd => "AMD_VISIBLE_DEVICES",
            Self::Swarm => "DOCKER_RESOURCE_",
        }
    }

    /// The GPU variable that has this name. `None` is any other variable.
    pub fn named(name: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|variable| match variable {
            Self::Swarm => name.starts_with(variable.name()),
            _ => name == variable.name(),
        })
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A container's `env`, of which only the entries for GPU variables are kept.
#[derive(Debug, Default)]
pub struct Env<'a> {
    length: usize,
    entries: Vec<EnvEntry<'a>>,
    /// The index of an entry for NVIDIA_DRIVER_CAPABILITIES, which gives no device and shows that one is expected.
    pub driver_capabilities: Option<usize>,
}

impl<'a> Env<'a> {
    /// Whether the list has no entry at all, for any variable.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The entries for one variable, in their order.
    pub fn entries(&self, variable: Variable) -> impl DoubleEndedIterator<Item = &EnvEntry<'a>> {
        self.entries.iter().filter(move |entry| entry.variable == variable)
    }

    /// The entries that can decide the variable's value, the strongest first. The kubelet takes the last entry,
    /// but skips an optional reference whose key is missing. Swarm's variables have many names, so all count.
    pub fn effective_entries(&self, variable: Variable) -> impl Iterator<Item = &EnvEntry<'a>> {
        let mut is_decided = false;
        self.entries(variable).rev().take_while(move |entry| {
            let decides = variable != Variable::Swarm && !entry.may_be_skipped();
            !std::mem::replace(&mut is_decided, decides)
        })
    }
}

/// One entry of `env` that sets a GPU variable.
#[derive(Debug)]
pub struct EnvEntry<'a> {
    pub index: usize,
    pub name: Text<'a>,
    variable: Variable,
    value: Text<'a>,
    value_from: Option<Box<ValueFrom<'a>>>,
}

impl EnvEntry<'_> {
    /// The value, unless it comes from `valueFrom`. The API server omits an empty one.
    pub fn literal(&self) -> Option<&str> {
        self.value_from.is_none().then_some(&self.value)
    }

    /// The reference, if the value comes from a ConfigMap key that has to exist.
    pub fn required_config_map_key(&self) -> Option<&KeyReference<'_>> {
        self.config_map_key().filter(|reference| self.value.is_empty() && !reference.is_optional())
    }

    /// Whether the entry is a reference that may set nothing. Other kinds, such as `fileKeyRef`, are taken to be.
    fn may_be_skipped(&self) -> bool {
        self.value_from.is_some() && self.config_map_key().or(self.secret_key()).is_none_or(KeyReference::is_optional)
    }

    /// The ConfigMap key that the value comes from, if any.
    pub fn config_map_key(&self) -> Option<&KeyReference<'_>> {
        self.value_from.as_ref()?.config_map_key_ref.get()
    }

    /// The Secret key that the value comes from, if any.
    pub fn secret_key(&self) -> Option<&KeyReference<'_>> {
        self.value_from.as_ref()?.secret_key_ref.get()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct AnyEntry<'a> {
    name: Text<'a>,
    value: Text<'a>,
    /// This field is boxed because every entry is moved several times on its way through serde, and few entries have
    /// it.
    value_from: Option<Box<ValueFrom<'a>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping", bound(deserialize = "'de: 'a"))]
struct ValueFrom<'a> {
    config_map_key_ref: Mapping<KeyReference<'a>>,
    secret_key_ref: Mapping<KeyReference<'a>>,
}

/// A `configMapKeyRef` or a `secretKeyRef`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct KeyReference<'a> {
    pub name: Text<'a>,
    pub key: Text<'a>,
    optional: Text<'a>,
}

impl KeyReference<'_> {
    /// Whether the kubelet skips the entry when the object or the key is missing.
    pub fn is_optional(&self) -> bool {
        self.optional == "true"
    }
}

impl<'de: 'a, 'a> FromCollection<'de> for Env<'a> {
    const EXPECTED: &'static str = "a list";

    fn from_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut env = Self::default();
        while let Some(entry) = list.next_element::<Mapping<AnyEntry<'a>>>()? {
            let AnyEntry { name, value, value_from } = entry.into_inner();
            if env.length == LONGEST_ENV {
                return Err(Error::custom(format_args!("a container has more than {LONGEST_ENV} variables")));
            }
            if let Some(variable) = Variable::named(&name) {
                item_limit::spend()?;
                env.entries.push(EnvEntry { index: env.length, name, variable, value, value_from });
            } else if name == "NVIDIA_DRIVER_CAPABILITIES" {
                env.driver_capabilities = Some(env.length);
            }
            env.length += 1;
        }
        Ok(env)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Env<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

/// One item of `envFrom`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EnvFromSource<'a> {
    pub prefix: Text<'a>,
    pub config_map_ref: Mapping<Named<'a>>,
    pub secret_ref: Mapping<Named<'a>>,
}

impl EnvFromSource<'_> {
    /// The key that would become this variable once the item's prefix is put before it.
    pub fn key_for(&self, variable: Variable) -> Option<&'static str> {
        variable.name().strip_prefix(&*self.prefix)
    }
}
