//! A certificate for this machine, made at start. Its key never leaves memory.

use std::net::IpAddr;

use axum_server::tls_rustls::RustlsConfig;
use time::{Duration, OffsetDateTime};

use super::error::TlsError;
use super::issue;
use super::validity::Validity;

/// A self-signed certificate, ready to be served.
pub struct LocalCertificate {
    pub config: RustlsConfig,
    /// The certificate in PEM. It signs itself, so this is what clients trust.
    pub pem: String,
}

impl LocalCertificate {
    /// Makes a certificate for localhost and for the address that the server listens on.
    pub async fn new(address: IpAddr, validity: &Validity) -> Result<Self, TlsError> {
        let names = ["localhost", "127.0.0.1", "::1", &address.to_string()].map(String::from);
        let now = OffsetDateTime::now_utc();
        let until = now + Duration::days(365);
        let issued = issue::server(names.into(), None, now, until)?;
        let config = RustlsConfig::from_pem(issued.certificate.clone().into(), issued.key.into())
            .await
            .map_err(TlsError::Load)?;
        validity.set_serving(now..until);
        Ok(Self { config, pem: issued.certificate })
    }
}
