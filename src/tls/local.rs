//! A certificate for this machine, made at start. Its key never leaves memory.

use std::net::IpAddr;

use time::{Duration, OffsetDateTime};

use super::error::TlsError;
use super::issue;
use super::serving::ServingCertificate;
use super::validity::Validity;

/// A self-signed certificate, ready to be served.
pub struct LocalCertificate {
    pub served: ServingCertificate,
    /// The certificate in PEM. It signs itself, so this is what clients trust.
    pub pem: String,
}

impl LocalCertificate {
    /// Makes a certificate for localhost and for the address that the server listens on.
    pub fn new(address: IpAddr, validity: &Validity) -> Result<Self, TlsError> {
        let names = ["localhost", "127.0.0.1", "::1", &address.to_string()].map(String::from);
        let now = OffsetDateTime::now_utc();
        let until = now + Duration::days(365);
        let issued = issue::server(names.into(), None, now, until)?;
        let served = ServingCertificate::from_pem(issued.certificate.as_bytes(), issued.key.as_bytes())?;
        validity.set_serving(now..until);
        Ok(Self { served, pem: issued.certificate })
    }
}
