//! Reads a cluster with the user's own rights, for the commands that look at one.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::GetParams;
use kube::core::Request;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::collection::Collection;
use super::error::{ReadError, describe_error};
use super::kubeconfig::ConnectionOptions;
use crate::api_server::{DryRun, dry_run, get_object, get_request};
use crate::gpu::Lookup;
use crate::k8s::names;

/// A callback that is given the plural of a kind, how many objects a long list has brought so far, and how many it will
/// bring.
type Progress = dyn Fn(&str, u64, u64) + Send + Sync;

/// Which cluster a report is about.
#[derive(Clone, Serialize)]
pub struct ClusterIdentity {
    /// The API server's URL.
    server: String,
    /// The kubeconfig's context. A pod's service account has none.
    context: Option<String>,
}

/// A client for the user's cluster.
#[derive(Clone)]
pub struct ClusterReader {
    pub client: Client,
    server: String,
    context: Option<String>,
    timeout: Duration,
    pub progress: Arc<Progress>,
}

impl ClusterReader {
    /// Makes a client from the user's kubeconfig.
    pub async fn connect(
        options: &ConnectionOptions,
        progress: impl Fn(&str, u64, u64) + Send + Sync + 'static,
    ) -> Result<Self, ReadError> {
        let (config, context) = options.config().await?;
        let url = &config.cluster_url;
        // A URL can hold a password, and this one appears in reports and errors.
        let credentials =
            url.authority().and_then(|authority| Some(&authority.as_str()[..=authority.as_str().rfind('@')?]));
        let server = url.to_string().replacen(credentials.unwrap_or_default(), "", 1).trim_end_matches('/').to_owned();
        let client = Client::try_from(config).map_err(|error| describe_error(error, &server))?;
        Ok(Self { client, server, context, timeout: options.request_timeout, progress: Arc::new(progress) })
    }

    /// Which cluster this is.
    pub fn identity(&self) -> ClusterIdentity {
        ClusterIdentity { server: self.server.clone(), context: self.context.clone() }
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Reads one object. `None` is an object that does not exist.
    pub async fn get<T: DeserializeOwned>(&self, kind: &Collection, name: &str) -> Result<Option<T>, ReadError> {
        // The name becomes part of a URL.
        let Some(path) = kind.paths.first().filter(|_| names::is_object_name(name)) else { return Ok(None) };
        let request = async {
            self.client
                .request(Request::new(path).get(name, &GetParams::default()).map_err(kube::Error::BuildRequest)?)
                .await
        };
        match self.run(request).await {
            Err(error) if error.has_code(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Reads an object that a pod refers to. `None` is an object that does not exist.
    pub async fn look_up(&self, namespace: &str, wanted: &Lookup) -> Result<Option<Value>, ReadError> {
        let get = async |path: String| self.client.request(get_request(&path)?).await;
        self.run(get_object(namespace, wanted.kind, &wanted.name, get)).await
    }

    /// Sends an object through admission without storing it. Returns the answer, which may be a refusal, and its
    /// warnings.
    pub async fn dry_run(&self, kind: &Collection, object: &Value) -> Result<DryRun, ReadError> {
        self.run(dry_run::create(&self.client, &kind.paths.concat(), object)).await
    }

    /// Runs one request within the user's time limit.
    pub async fn run<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ReadError> {
        let late = || ReadError::Unreachable {
            server: self.server.clone(),
            cause: format!("no answer within {:?} (see --request-timeout)", self.timeout),
        };
        tokio::time::timeout(self.timeout, request)
            .await
            .map_err(|_| late())?
            .map_err(|error| describe_error(error, &self.server))
    }

    /// The error for an answer that is not what an API server sends.
    pub fn unreadable(&self) -> ReadError {
        ReadError::Unreadable(self.server.clone())
    }
}
