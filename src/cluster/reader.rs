//! Reads with the user's own rights, for the commands that look at a cluster.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use kube::api::GetParams;
use kube::client::AuthError;
use kube::core::{Request, Status};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::dry_run::{self, DryRun};
use super::kubeconfig::Target;
use super::lookup::{self, DRA_VERSIONS};
use crate::engine::{DRA_GROUP, Lookup};
use crate::pod::names;

/// As kubectl's.
const PAGE_SIZE: u32 = 500;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("could not use the kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("could not get credentials: {0}")]
    Credentials(String),
    #[error("could not reach the cluster at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("the cluster at {0} does not accept your credentials. Log in again")]
    Unauthorized(String),
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    #[error("the answer from {0} is not that of a Kubernetes API server")]
    Unreadable(String),
}

impl ReadError {
    pub(super) fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Refused(status) if status.code == code)
    }
}

/// A missing right leaves a gap in a report. Any other failure ends the command.
pub trait UnlessForbidden<T> {
    fn unless_forbidden(self) -> Result<Option<T>, ReadError>;
}

impl<T> UnlessForbidden<T> for Result<T, ReadError> {
    fn unless_forbidden(self) -> Result<Option<T>, ReadError> {
        match self {
            Err(error) if error.has_code(403) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub struct Kind {
    /// One for each API version that may serve it, the newest first.
    pub(super) paths: Vec<String>,
    pub(super) plural: String,
    /// A cluster without this API simply has none.
    pub(super) is_optional: bool,
    pub(super) labels: Option<String>,
    pub(super) fields: Option<String>,
    pub(super) page_size: u32,
}

impl Kind {
    fn new(paths: Vec<String>, plural: &str) -> Self {
        Self { paths, plural: plural.into(), is_optional: false, labels: None, fields: None, page_size: PAGE_SIZE }
    }

    pub fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self::new(vec![K::url_path(&(), namespace)], &K::plural(&()))
    }

    pub fn dra(plural: &str) -> Self {
        let paths = DRA_VERSIONS.iter().map(|version| format!("/apis/{DRA_GROUP}/{version}/{plural}")).collect();
        Self::new(paths, plural).optional()
    }

    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// For large objects.
    pub fn in_small_pages(self) -> Self {
        Self { page_size: PAGE_SIZE / 5, ..self }
    }

    pub fn with_labels(self, selector: String) -> Self {
        Self { labels: Some(selector), ..self }
    }

    pub fn with_fields(self, selector: String) -> Self {
        Self { fields: Some(selector), ..self }
    }
}

/// Told the plural of a kind, how many objects a long list has brought so far, and how many it will.
type Progress = dyn Fn(&str, u64, u64) + Send + Sync;

#[derive(Clone)]
pub struct Reader {
    pub(super) client: Client,
    server: String,
    timeout: Duration,
    pub(super) progress: Arc<Progress>,
}

impl Reader {
    pub async fn connect(
        target: &Target,
        progress: impl Fn(&str, u64, u64) + Send + Sync + 'static,
    ) -> Result<Self, ReadError> {
        let config = target.config().await?;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = Client::try_from(config).map_err(|error| describe(error, &server))?;
        Ok(Self { client, server, timeout: target.request_timeout, progress: Arc::new(progress) })
    }

    /// That of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Nothing if it does not exist.
    pub async fn get<T: DeserializeOwned>(&self, kind: &Kind, name: &str) -> Result<Option<T>, ReadError> {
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

    /// An object that a pod refers to. Nothing if it does not exist.
    pub async fn look_up(&self, namespace: &str, wanted: &Lookup) -> Result<Option<Value>, ReadError> {
        if !names::is_object_name(&wanted.name) {
            return Ok(None);
        }
        self.run(lookup::read(&self.client, namespace, wanted.kind, &wanted.name)).await
    }

    /// Sends an object through admission without storing it. Gives the answer, which may be a refusal, and its warnings.
    pub async fn dry_run(&self, kind: &Kind, object: &Value) -> Result<DryRun, ReadError> {
        self.run(dry_run::create(&self.client, &kind.paths.concat(), object)).await
    }

    pub(super) async fn run<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ReadError> {
        let late = || ReadError::Unreachable {
            server: self.server.clone(),
            cause: format!("no answer within {:?} (see --request-timeout)", self.timeout),
        };
        tokio::time::timeout(self.timeout, request)
            .await
            .map_err(|_| late())?
            .map_err(|error| describe(error, &self.server))
    }

    pub fn unreadable(&self) -> ReadError {
        ReadError::Unreadable(self.server.clone())
    }
}

fn describe(error: kube::Error, server: &str) -> ReadError {
    let server = server.to_owned();
    match error {
        kube::Error::Api(status) if status.code == 401 => ReadError::Unauthorized(server),
        kube::Error::Api(status) => ReadError::Refused(status),
        // These messages would quote the answer or the plugin's output, and either may hold a secret.
        kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => ReadError::Unreadable(server),
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
            ReadError::Credentials(format!("the kubeconfig's plugin {cmd:?} failed ({})", out.status))
        }
        kube::Error::Auth(AuthError::AuthExecParse(_)) => {
            ReadError::Credentials("the kubeconfig's plugin printed no ExecCredential".into())
        }
        kube::Error::Auth(AuthError::AuthExecStart(error)) => {
            ReadError::Credentials(format!("the kubeconfig's plugin could not be run: {error}"))
        }
        kube::Error::Auth(error) => ReadError::Credentials(error.to_string()),
        other => {
            let causes = std::iter::successors(Some(&other as &dyn Error), |error| (*error).source());
            ReadError::Unreachable { server, cause: causes.last().map(ToString::to_string).unwrap_or_default() }
        }
    }
}
