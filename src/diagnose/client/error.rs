//! Why a read from the cluster failed.

use std::error::Error;

use kube::client::{AuthError, RustlsTlsError};
use kube::core::Status;

/// A failed read, in words that name the cause and hold no secret.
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
    /// Whether the API server refused the read with this HTTP status.
    pub fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Refused(status) if status.code == code)
    }
}

/// Turns a refusal for a missing right into `None`. That leaves a gap in a report, while any other failure ends the
/// command.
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

/// Turns kube's error into ours.
pub fn describe_error(error: kube::Error, server: &str) -> ReadError {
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
        // The TLS library's own message would speak of the peer's certificate.
        kube::Error::RustlsTls(RustlsTlsError::InvalidPrivateKey(rustls::Error::InvalidCertificate(_))) => {
            ReadError::Credentials(
                "your client certificate is not valid X.509 version 3. Have it signed again with an extension, such as \
                 extendedKeyUsage=clientAuth"
                    .into(),
            )
        }
        kube::Error::RustlsTls(
            error @ (RustlsTlsError::InvalidPrivateKey(_)
            | RustlsTlsError::InvalidIdentityPem(_)
            | RustlsTlsError::MissingPrivateKey
            | RustlsTlsError::MissingCertificate
            | RustlsTlsError::UnknownPrivateKeyFormat),
        ) => ReadError::Credentials(format!("your client certificate and its key cannot be used: {error}")),
        other => {
            let causes = std::iter::successors(Some(&other as &dyn Error), |error| (*error).source());
            ReadError::Unreachable { server, cause: causes.last().map_or_default(ToString::to_string) }
        }
    }
}
