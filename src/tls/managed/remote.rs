//! The Secret and the two webhook configurations, as the API server has them.

use std::fmt::Debug;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams};
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Notify;
use tracing::warn;

use super::authority;
use super::authority::{Authority, SECRET_KEY};
use super::plan::RotationState;
use crate::api_server::watch_objects;
use crate::k8s::WebhookEntry;
use crate::policy::REGISTRATION;
use crate::tls::certificate::Certificate;

/// The name of the Service, which is the same as in the chart.
const SERVICE: &str = "gpuveil";
const FIELD_MANAGER: &str = "gpuveil";

/// Reads and writes the Secret and the webhook configurations.
pub struct Remote {
    secrets: Api<Secret>,
    secret_name: String,
    namespace: String,
    registrations: [Api<DynamicObject>; 2],
}

/// The objects as they were read. Writes carry their versions, and so fail if anything has changed since.
#[derive(Default)]
pub struct ObservedObjects {
    pub state: RotationState,
    secret: Option<Secret>,
    registrations: Vec<ObservedRegistration>,
}

struct ObservedRegistration {
    api: Api<DynamicObject>,
    version: Option<String>,
    entries: Vec<WebhookEntry>,
}

impl Remote {
    /// Prepares to use this Secret, in the client's own namespace.
    pub fn new(client: Client, secret_name: String) -> Self {
        let kinds = [
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ];
        Self {
            registrations: kinds.map(|kind| Api::all_with(client.clone(), &kind)),
            namespace: client.default_namespace().to_owned(),
            secrets: Api::default_namespaced(client),
            secret_name,
        }
    }

    /// The name that the API server checks the certificate against.
    pub fn host(&self) -> String {
        format!("{SERVICE}.{}.svc", self.namespace)
    }

    /// Reads all three objects. The Secret is read last. It is then no older than the one that the bundles were made
    /// from, and publishing it cannot take back another replica's new CA.
    pub async fn read(&self) -> kube::Result<ObservedObjects> {
        let mut registrations = Vec::new();
        for api in &self.registrations {
            let Some(object) = api.get_opt(REGISTRATION).await? else { continue };
            let mut entries = WebhookEntry::all_in(&object.data);
            entries.retain(|entry| {
                let service = entry.client_config.service.as_ref();
                service.is_some_and(|service| service.name == SERVICE && service.namespace == self.namespace)
            });
            registrations.push(ObservedRegistration {
                api: api.clone(),
                version: object.metadata.resource_version,
                entries,
            });
        }
        let secret = self.secrets.get_opt(&self.secret_name).await?;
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
    pub async fn store(&self, seen: &ObservedObjects, authorities: &[Authority]) -> kube::Result<()> {
        let mut secret = seen.secret.clone().unwrap_or_else(|| Secret {
            metadata: ObjectMeta { name: Some(self.secret_name.clone()), ..Default::default() },
            ..Default::default()
        });
        let stored = serde_json::to_vec_pretty(authorities).map_err(kube::Error::SerdeError)?;
        secret.data.get_or_insert_default().insert(SECRET_KEY.into(), ByteString(stored));
        let parameters = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        match seen.secret {
            Some(_) => self.secrets.replace(&self.secret_name, &parameters, &secret).await.map(drop),
            None => self.secrets.create(&parameters, &secret).await.map(drop),
        }
    }

    /// Writes the Secret's certificates to every `caBundle`. It does not use server-side apply, which would co-own each
    /// entry, so that an upgrade could not remove it.
    pub async fn publish(&self, seen: &ObservedObjects) -> kube::Result<()> {
        let bundle = ByteString(seen.state.certificates().flat_map(|certificate| certificate.pem.bytes()).collect());
        let parameters = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        for ObservedRegistration { api, version, entries } in &seen.registrations {
            let entries: Vec<_> =
                entries.iter().map(|entry| json!({"name": entry.name, "clientConfig": {"caBundle": bundle}})).collect();
            let patch = json!({"metadata": {"resourceVersion": version}, "webhooks": entries});
            api.patch(REGISTRATION, &parameters, &Patch::Strategic(patch)).await?;
        }
        Ok(())
    }

    /// Watches the three objects for ever, and notifies at each change.
    pub async fn notify_on_change(&self, changed: &Notify) {
        let [mutating, validating] =
            self.registrations.each_ref().map(|api| follow("WebhookConfiguration", api, REGISTRATION, changed));
        tokio::join!(follow("Secret", &self.secrets, &self.secret_name, changed), mutating, validating);
    }
}

/// Notifies at each event of one object. An event only prompts a fresh read.
async fn follow<K>(kind: &str, api: &Api<K>, name: &str, changed: &Notify)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = Config::default().fields(&format!("metadata.name={name}"));
    let notify = |event: Result<_, _>| event.into_iter().for_each(|_| changed.notify_one());
    watch_objects(kind, || std::future::ready(Ok(Some(api.clone()))), config, notify).await;
}
