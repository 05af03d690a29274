//! A certificate for this machine, made at start. Its key never leaves memory.

use std::net::IpAddr;

use axum_server::tls_rustls::RustlsConfig;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use time::{Duration, OffsetDateTime};

use super::Error;

pub struct LocalCertificate {
    pub config: RustlsConfig,
    /// It signs itself, so this is what clients trust.
    pub pem: String,
}

impl LocalCertificate {
    pub async fn new(address: IpAddr) -> Result<Self, Error> {
        let mut parameters =
            CertificateParams::new(["localhost", "127.0.0.1", "::1", &address.to_string()].map(String::from))?;
        let now = OffsetDateTime::now_utc();
        // Back-dated, for clients whose clock is behind.
        parameters.not_before = now - Duration::hours(1);
        parameters.not_after = now + Duration::days(365);
        parameters.distinguished_name.push(DnType::CommonName, "gpuveil");
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let pem = parameters.self_signed(&key)?.pem();
        let config =
            RustlsConfig::from_pem(pem.clone().into(), key.serialize_pem().into()).await.map_err(Error::Load)?;
        Ok(Self { config, pem })
    }
}
