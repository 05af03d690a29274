//! One entry of a mutating or validating webhook configuration.

use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

/// The fields that the entries of both kinds of configuration have in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookEntry {
    pub name: String,
    pub client_config: WebhookClientConfig,
    #[serde(default)]
    pub namespace_selector: LabelSelector,
}

impl WebhookEntry {
    /// The entries of a configuration of either kind.
    pub fn all_in(configuration: &Value) -> Vec<Self> {
        Vec::deserialize(&configuration["webhooks"]).unwrap_or_default()
    }

    /// The PEM text of the CAs that the API server trusts for this entry. It may be empty.
    pub fn ca_bundle(&self) -> &[u8] {
        self.client_config.ca_bundle.as_ref().map_or(&[], |bundle| &bundle.0)
    }
}
