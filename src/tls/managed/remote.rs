//! The Secret and the two webhook configurations, as the API server has them.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::sync::Notify;
use tracing::warn;

use super::authority;
use super::authority::{Authority, SECRET_KEY};
use super::plan::RotationState;
use crate::api_server::{ApiClient, CallError, WatchOptions, WatchUpdate, watch_objects};
use crate::k8s::WebhookEntry;
use crate::policy::REGISTRATION;
use crate::tls::certificate::Certificate;

/// The name of the Service, which is the same as in the chart.
const SERVICE: &str = "gpuveil";
const FIELD_MANAGER: &str = "gpuveil";
const PATIENCE: Duration = Duration::from_secs(5);

/// Reads and writes the Secret and the webhook configurations.
pub struct Remote {
    client: ApiClient,
    secret_name: String,
    namespace: String,
    registrations: [ApiResource; 2],
}

/// The objects as they were read. Writes carry their versions, and so fail if anything has changed since.
#[derive(Default)]
pub struct ObservedObjects {
    pub state: RotationState,
    secret: Option<Secret>,
    registrations: Vec<ObservedRegistration>,
}

struct ObservedRegistration {
    kind: ApiResource,
    version: Option<String>,
    entries: Vec<WebhookEntry>,
}

impl Remote {
    /// Prepares to use this Secret, in the client's own namespace.
    pub fn new(client: ApiClient, secret_name: String) -> Self {
        let registrations = [
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ];
        Self { registrations, namespace: client.current().default_namespace().to_owned(), client, secret_name }
    }

    fn secrets(&self) -> Api<Secret> {
        Api::default_namespaced(self.client.current())
    }

    fn all(&self, kind: &ApiResource) -> Api<DynamicObject> {
        Api::all_with(self.client.current(), kind)
    }

    /// The name that the API server checks the certificate against.
    pub fn host(&self) -> String {
        format!("{SERVICE}.{}.svc", self.namespace)
    }

    /// Reads all three objects. The Secret is read last. It is then no older than the one that the bundles were made
    /// from, and publishing it cannot take back another replica's new CA.
    pub async fn read(&self) -> Result<ObservedObjects, CallError> {
        let mut registrations = Vec::new();
        for kind in &self.registrations {
            let Some(object) = self.client.within(PATIENCE, self.all(kind).get_opt(REGISTRATION)).await? else {
                continue;
            };
            let mut entries = WebhookEntry::all_in(&object.data);
            entries.retain(|entry| {
                let service = entry.client_config.service.as_ref();
                service.is_some_and(|service| service.name == SERVICE && service.namespace == self.namespace)
            });
            registrations.push(ObservedRegistration {
                kind: kind.clone(),
                version: object.metadata.resource_version,
                entries,
            });
        }
        let secret = self.client.within(PATIENCE, self.secrets().get_opt(&self.secret_name)).await?;
        let authorities = secret.as_ref().and_then(|secret| {
            let stored = secret.data.as_ref().and_then(|data| data.get(SECRET_KEY));
            let decoded = stored.and_then(|stored| authority::decode(&stored.0));
            if decoded.is_none() {
                warn!(secret = self.secret_name, "the Secret holds no usable CAs, and gets new ones");
            }
            decoded
        });
        let entries = registrations.iter().flat_map(|registration| &registration.entries);
        let bundles = entries.map(|entry| Certificate::all_in(entry.ca_bundle())).collect();
        Ok(ObservedObjects {
            state: RotationState { authorities: authorities.unwrap_or_default(), bundles },
            secret,
            registrations,
        })
    }

    /// Writes CAs to the Secret, and creates it if it is missing.
    pub async fn store(&self, seen: &ObservedObjects, authorities: &[Authority]) -> Result<(), CallError> {
        let mut secret = seen.secret.clone().unwrap_or_else(|| Secret {
            metadata: ObjectMeta { name: Some(self.secret_name.clone()), ..Default::default() },
            ..Default::default()
        });
        let stored = serde_json::to_vec_pretty(authorities).map_err(kube::Error::SerdeError)?;
        secret.data.get_or_insert_default().insert(SECRET_KEY.into(), ByteString(stored));
        let parameters = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let write = async {
            match seen.secret {
                Some(_) => self.secrets().replace(&self.secret_name, &parameters, &secret).await,
                None => self.secrets().create(&parameters, &secret).await,
            }
        };
        self.client.within(PATIENCE, write).await.map(drop)
    }

    /// Writes the Secret's certificates to every `caBundle`. It does not use server-side apply, which would co-own each
    /// entry, so that an upgrade could not remove it.
    pub async fn publish(&self, seen: &ObservedObjects) -> Result<(), CallError> {
        let bundle = ByteString(seen.state.certificates().flat_map(|certificate| certificate.pem.bytes()).collect());
        let parameters = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        for ObservedRegistration { kind, version, entries } in &seen.registrations {
            let entries: Vec<_> =
                entries.iter().map(|entry| json!({"name": entry.name, "clientConfig": {"caBundle": bundle}})).collect();
            let patch = json!({"metadata": {"resourceVersion": version}, "webhooks": entries});
            self.client
                .within(PATIENCE, self.all(kind).patch(REGISTRATION, &parameters, &Patch::Strategic(patch)))
                .await?;
        }
        Ok(())
    }

    /// Watches the three objects for ever, and notifies at each change.
    pub async fn notify_on_change(&self, changed: &Notify) {
        let [mutating, validating] =
            self.registrations.each_ref().map(|kind| self.follow(kind, None, REGISTRATION, changed));
        let secrets = ApiResource::erase::<Secret>(&());
        tokio::join!(self.follow(&secrets, Some(&self.namespace), &self.secret_name, changed), mutating, validating);
    }

    /// Notifies at each change of one object. That only prompts a fresh read.
    async fn follow(&self, kind: &ApiResource, namespace: Option<&str>, name: &str, changed: &Notify) {
        let locate = |client| {
            std::future::ready(Ok(Some(match namespace {
                Some(namespace) => Api::<DynamicObject>::namespaced_with(client, namespace, kind),
                None => Api::all_with(client, kind),
            })))
        };
        let notify = |update| {
            if matches!(update, WatchUpdate::ListEnded | WatchUpdate::Changed(_) | WatchUpdate::Deleted(_)) {
                changed.notify_one();
            }
        };
        // The manager reads the objects again by itself, so no list is needed while the watch lasts.
        let options = WatchOptions { kind: &kind.kind, name: Some(name), relist: Duration::MAX };
        watch_objects(&self.client, options, locate, notify).await;
    }
}
