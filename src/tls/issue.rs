//! Makes certificates.

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use time::{Duration, OffsetDateTime};

/// Certificates start this far in the past, for clients whose clock is behind.
pub const BACK_DATING: Duration = Duration::HOUR;

/// A certificate and its key, both in PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

/// Makes a CA that can sign only servers' certificates.
pub fn authority(now: OffsetDateTime, until: OffsetDateTime) -> Result<Issued, rcgen::Error> {
    let mut parameters = parameters(Vec::new(), &format!("gpuveil CA {}", now.unix_timestamp()), now, until)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    sign(&parameters, None)
}

/// Makes a server's certificate. Without an issuer, the certificate signs itself.
pub fn server(
    names: Vec<String>,
    issuer: Option<&Issued>,
    now: OffsetDateTime,
    until: OffsetDateTime,
) -> Result<Issued, rcgen::Error> {
    sign(&parameters(names, "gpuveil", now, until)?, issuer)
}

fn parameters(
    names: Vec<String>,
    subject: &str,
    now: OffsetDateTime,
    until: OffsetDateTime,
) -> Result<CertificateParams, rcgen::Error> {
    let mut parameters = CertificateParams::new(names)?;
    parameters.not_before = now - BACK_DATING;
    parameters.not_after = until;
    parameters.distinguished_name.push(DnType::CommonName, subject);
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    parameters.use_authority_key_identifier_extension = true;
    Ok(parameters)
}

fn sign(parameters: &CertificateParams, issuer: Option<&Issued>) -> Result<Issued, rcgen::Error> {
    let key = KeyPair::generate()?;
    let certificate = match issuer {
        Some(issuer) => {
            parameters.signed_by(&key, &Issuer::from_ca_cert_pem(&issuer.certificate, KeyPair::from_pem(&issuer.key)?)?)
        }
        None => parameters.self_signed(&key),
    };
    Ok(Issued { certificate: certificate?.pem(), key: key.serialize_pem() })
}
