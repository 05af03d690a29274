//! Why there is no certificate to serve.

use std::io;
use std::path::PathBuf;

/// A failure to read or to make a certificate.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("could not read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    #[error("tls.crt and tls.key in {} are not a PEM certificate and its key", .0.display())]
    Decode(PathBuf, #[source] InvalidKeyPair),
    #[error("could not make a certificate")]
    Generate(#[from] rcgen::Error),
    #[error("could not use the certificate just made")]
    Load(#[from] InvalidKeyPair),
}

/// Why two texts are not a certificate and its key.
#[derive(Debug, thiserror::Error)]
pub enum InvalidKeyPair {
    #[error(transparent)]
    Pem(#[from] rustls::pki_types::pem::Error),
    #[error(transparent)]
    Rustls(#[from] rustls::Error),
}
