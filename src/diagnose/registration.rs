//! How gpuveil is registered with the API server, which is what gives a namespace its real mode.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::Resource;
use kube::core::{Selector, SelectorExt};
use serde::Serialize;
use serde_json::Value;
use strum::IntoStaticStr;

use super::client::{ClusterReader, Collection, ReadError};
use crate::k8s::WebhookEntry;
use crate::policy::{MODE_LABEL, Mode, REGISTRATION};

/// A namespace's labels.
pub type NamespaceLabels = BTreeMap<String, String>;

/// What admission does in a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EffectiveMode {
    Enforce,
    Audit,
    Disabled,
    /// Admission never runs in the namespace, whatever its labels say.
    Excluded,
    NotInstalled,
    Unknown,
}

impl From<Mode> for EffectiveMode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Enforce => Self::Enforce,
            Mode::Audit => Self::Audit,
            Mode::Disabled => Self::Disabled,
        }
    }
}

/// gpuveil's two webhook configurations, as the cluster has them.
pub struct Registration {
    pub webhooks: Vec<WebhookEntry>,
    /// The kinds of configuration that do not exist.
    pub missing: Vec<String>,
    selectors: Vec<(Mode, Selector)>,
}

impl Registration {
    /// Reads both configurations.
    pub async fn read(reader: &ClusterReader) -> Result<Self, ReadError> {
        let mut this = Self { webhooks: Vec::new(), missing: Vec::new(), selectors: Vec::new() };
        this.add::<MutatingWebhookConfiguration>(reader).await?;
        this.add::<ValidatingWebhookConfiguration>(reader).await?;
        let selectors = this.webhooks.iter().filter_map(|webhook| {
            let mode = match webhook.name.as_str() {
                "mutate.gpuveil.io" | "validate.gpuveil.io" => Mode::Enforce,
                "audit.gpuveil.io" => Mode::Audit,
                _ => return None,
            };
            Some((mode, webhook.namespace_selector.clone().try_into().ok()?))
        });
        Ok(Self { selectors: selectors.collect(), ..this })
    }

    async fn add<K: Resource<DynamicType = ()>>(&mut self, reader: &ClusterReader) -> Result<(), ReadError> {
        match reader.get::<Value>(&Collection::of::<K>(None), REGISTRATION).await? {
            Some(configuration) => self.webhooks.extend(WebhookEntry::all_in(&configuration)),
            None => self.missing.push(K::kind(&()).into()),
        }
        Ok(())
    }

    /// Whether gpuveil is registered at all.
    pub fn is_installed(&self) -> bool {
        !self.webhooks.is_empty()
    }

    /// The namespace and name of each Service that the webhooks call.
    pub fn services(&self) -> BTreeSet<(&str, &str)> {
        let references = self.webhooks.iter().filter_map(|webhook| webhook.client_config.service.as_ref());
        references.map(|service| (&*service.namespace, &*service.name)).collect()
    }

    /// The mode that the registration gives to a namespace with these labels.
    pub fn mode(&self, labels: &NamespaceLabels) -> EffectiveMode {
        let mode = |labels| self.selectors.iter().find(|(_, selector)| selector.matches(labels)).map(|(mode, _)| *mode);
        let mut opted_in = labels.clone();
        opted_in.insert(MODE_LABEL.into(), <&str>::from(Mode::Enforce).into());
        match (mode(labels), mode(&opted_in)) {
            _ if !self.is_installed() => EffectiveMode::NotInstalled,
            (Some(mode), _) => mode.into(),
            (None, Some(_)) => EffectiveMode::Disabled,
            (None, None) => EffectiveMode::Excluded,
        }
    }
}
