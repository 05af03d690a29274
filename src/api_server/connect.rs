//! Finds the API server for `serve`. `~/.kube/config` is never used, because a trial run must not reach a real cluster.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::client::ApiClient;

/// Why the server cannot set up a client for its cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("could not use the kubeconfig {}", .0.display())]
    Kubeconfig(PathBuf, #[source] KubeconfigError),
    #[error("could not use the pod's service account")]
    ServiceAccount(#[from] InClusterError),
    #[error("could not set up the Kubernetes client")]
    Client(#[from] kube::Error),
}

/// Whether this process runs in a pod.
pub fn is_in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

/// Makes a client from the kubeconfig, or from the pod's service account. `None` means that there is no cluster to talk
/// to.
pub async fn connect(kubeconfig: Option<&Path>) -> Result<Option<ApiClient>, ConnectError> {
    let mut config = match kubeconfig {
        Some(path) => {
            let load = async || {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await
            };
            load().await.map_err(|error| ConnectError::Kubeconfig(path.into(), error))?
        }
        None if is_in_pod() => Config::incluster()?,
        None => return Ok(None),
    };
    config.connect_timeout = Some(Duration::from_secs(5));
    // Each caller retries by itself, within its own deadline.
    config.default_retry = false;
    Ok(Some(ApiClient::new(move || config.clone().try_into())?))
}
