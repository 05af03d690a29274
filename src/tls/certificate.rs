//! A certificate in PEM, with the few facts about it that decisions need.

use base64::prelude::{BASE64_STANDARD, Engine};
use time::OffsetDateTime;
use x509_parser::pem::Pem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// In one spelling, so that equal certificates have equal text.
    pub pem: String,
    pub not_before: OffsetDateTime,
    pub not_after: OffsetDateTime,
}

impl Certificate {
    /// Those that can be read, as the API server takes them from a `caBundle`.
    pub fn all_in(bundle: &[u8]) -> Vec<Self> {
        Pem::iter_from_buffer(bundle).map_while(Result::ok).filter_map(|block| Self::read(&block)).collect()
    }

    fn read(block: &Pem) -> Option<Self> {
        let validity = block.parse_x509().ok()?.validity().clone();
        let lines: String = block.contents.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        Some(Self {
            pem: format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n"),
            not_before: validity.not_before.to_datetime(),
            not_after: validity.not_after.to_datetime(),
        })
    }

    pub fn is_valid_at(&self, now: OffsetDateTime) -> bool {
        (self.not_before..self.not_after).contains(&now)
    }
}
