//! What is kept of the webhook configurations: whether ours are there, and whether `/validate` can be skipped.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::{Api, Client, ResourceExt};

use super::kind_cache::Watched;
use crate::k8s::webhook_order::{is_reinvoked, later_pod_webhooks};
use crate::policy::REGISTRATION;
use crate::rules::checked_label;

/// For each configuration by name, whether it allows a pod to be admitted in one call.
pub type Configurations = BTreeMap<String, bool>;

impl Watched for MutatingWebhookConfiguration {
    type Store = Configurations;
    const KIND: &'static str = "MutatingWebhookConfiguration";

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        Ok(Some(Api::all(client)))
    }

    fn put(self, configurations: &mut Configurations) {
        let name = self.name_any();
        let allows =
            later_pod_webhooks(&self, REGISTRATION).is_empty() && (name != REGISTRATION || is_reinvoked(&self));
        configurations.insert(name, allows);
    }

    fn delete(configurations: &mut Configurations, name: &str) {
        configurations.remove(name);
    }

    fn names(configurations: &Configurations) -> impl ExactSizeIterator<Item = &str> {
        configurations.keys().map(String::as_str)
    }
}

impl Watched for ValidatingWebhookConfiguration {
    type Store = Configurations;
    const KIND: &'static str = "ValidatingWebhookConfiguration";
    const ONLY_NAME: Option<&'static str> = Some(REGISTRATION);

    async fn api(client: Client) -> kube::Result<Option<Api<Self>>> {
        Ok(Some(Api::all(client)))
    }

    fn put(self, configurations: &mut Configurations) {
        let selectors = self.webhooks.iter().flatten().filter_map(|entry| entry.object_selector.as_ref());
        let mut requirements = selectors.flat_map(|selector| selector.match_expressions.iter().flatten());
        configurations.insert(self.name_any(), requirements.any(|requirement| requirement.key == checked_label::KEY));
    }

    fn delete(configurations: &mut Configurations, name: &str) {
        configurations.remove(name);
    }

    fn names(configurations: &Configurations) -> impl ExactSizeIterator<Item = &str> {
        configurations.keys().map(String::as_str)
    }
}

/// Whether our own configuration is among these, and all of them allow one call.
pub fn allow_one_call(configurations: &Configurations) -> bool {
    configurations.contains_key(REGISTRATION) && configurations.values().all(|allows| *allows)
}
