//! A certificate in PEM, with the few facts about it that decisions need.

use pem::{EncodeConfig, LineEnding};
use rcgen::{KeyPair, PublicKeyData};
use time::OffsetDateTime;
use x509_parser::pem::Pem;

/// One X.509 certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// The PEM text, in one spelling, so that equal certificates have equal text.
    pub pem: String,
    pub not_before: OffsetDateTime,
    pub not_after: OffsetDateTime,
}

impl Certificate {
    /// The certificates in a `caBundle`. Like the API server, this skips those that cannot be read.
    pub fn all_in(bundle: &[u8]) -> Vec<Self> {
        Pem::iter_from_buffer(bundle).map_while(Result::ok).filter_map(|block| Self::read(&block)).collect()
    }

    fn read(block: &Pem) -> Option<Self> {
        let validity = block.parse_x509().ok()?.validity().clone();
        let certificate = pem::Pem::new("CERTIFICATE", block.contents.as_slice());
        Some(Self {
            pem: pem::encode_config(&certificate, EncodeConfig::new().set_line_ending(LineEnding::LF)),
            not_before: validity.not_before.to_datetime(),
            not_after: validity.not_after.to_datetime(),
        })
    }

    /// Whether this PEM text is the certificate's private key.
    pub fn has_key(&self, key: &str) -> bool {
        let compare = || {
            let block = Pem::iter_from_buffer(self.pem.as_bytes()).next()?.ok()?;
            Some(block.parse_x509().ok()?.public_key().raw == KeyPair::from_pem(key).ok()?.subject_public_key_info())
        };
        compare() == Some(true)
    }

    /// Whether the time lies within the certificate's life.
    pub fn is_valid_at(&self, now: OffsetDateTime) -> bool {
        (self.not_before..self.not_after).contains(&now)
    }
}
