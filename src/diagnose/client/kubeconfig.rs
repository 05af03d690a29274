//! Finds the user's cluster, as kubectl does.

use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::error::ReadError;
use crate::api_server::is_in_pod;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The values of kubectl's connection flags.
pub struct ConnectionOptions {
    pub kubeconfig: Option<PathBuf>,
    pub options: KubeConfigOptions,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Duration,
}

impl ConnectionOptions {
    /// Builds the client's configuration from the kubeconfig and the flags. Also returns the name of the context.
    pub async fn config(&self) -> Result<(Config, Option<String>), ReadError> {
        let file = self.kubeconfig.as_ref().map_or_else(read_listed, Kubeconfig::read_from);
        let context = self.options.context.clone().or_else(|| file.as_ref().ok()?.current_context.clone());
        let names_a_cluster = self.kubeconfig.is_some() || self.options.context.is_some();
        let mut config = match file {
            Err(KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath) if is_in_pod() && !names_a_cluster => {
                Config::incluster().map_err(|error| ReadError::Kubeconfig(error.to_string()))?
            }
            file => Config::from_custom_kubeconfig(file.map_err(describe)?, &self.options).await.map_err(describe)?,
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        if self.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&self.impersonate);
            config.auth_info.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        Ok((config, context))
    }
}

/// Reads the files in `KUBECONFIG`. kubectl skips those that do not exist, and kube does not.
fn read_listed() -> Result<Kubeconfig, KubeconfigError> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let files = std::env::split_paths(&listed).filter(|path| path.exists()).map(Kubeconfig::read_from);
    files.reduce(|merged, next| merged?.merge(next?)).unwrap_or_else(Kubeconfig::read)
}

fn describe(error: KubeconfigError) -> ReadError {
    ReadError::Kubeconfig(match error {
        // The parser's message quotes the file, which holds credentials.
        KubeconfigError::Parse(error) => match error.location() {
            Some(place) => format!("it is not valid at line {}", place.line()),
            None => "it is not valid".into(),
        },
        KubeconfigError::ReadConfig(error, path) => {
            format!("{}: {error}. Name one with --kubeconfig or KUBECONFIG", path.display())
        }
        KubeconfigError::CurrentContextNotSet => "it has no current context. Name one with --context".into(),
        KubeconfigError::LoadContext(name) => format!("it has no context {name:?}"),
        other => other.to_string(),
    })
}
