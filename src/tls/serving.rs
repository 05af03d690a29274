//! The certificate that is being served, which can be replaced while connections are open.

use std::sync::Arc;

use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use super::error::InvalidKeyPair;

/// A certificate and its key. Clones share them.
#[derive(Clone)]
pub struct ServingCertificate(Arc<RwLock<Arc<ServerConfig>>>);

impl ServingCertificate {
    /// Reads a chain of certificates and its key.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, InvalidKeyPair> {
        Ok(Self(Arc::new(RwLock::new(server_config(chain, key)?))))
    }

    /// Serves another certificate to new connections.
    pub fn replace(&self, chain: &[u8], key: &[u8]) -> Result<(), InvalidKeyPair> {
        *self.0.write() = server_config(chain, key)?;
        Ok(())
    }

    /// What shakes hands with one new connection.
    pub fn acceptor(&self) -> TlsAcceptor {
        Arc::clone(&self.0.read()).into()
    }
}

fn server_config(chain: &[u8], key: &[u8]) -> Result<Arc<ServerConfig>, InvalidKeyPair> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
    let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
    // HTTP/2 is not offered. Its streams share one window, so a body that waits for room would block all others.
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config.into())
}
