//! One of our CAs, and how the Secret holds them.
//!
//! The format is released, and every later release must open it; a test below pins it. A format that
//! old releases cannot read takes a new key, so that both can stand side by side during an upgrade.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use time::OffsetDateTime;
use time::serde::rfc3339;

use crate::tls::certificate::Certificate;
use crate::tls::issue;
use crate::tls::issue::BACK_DATING;

/// The key of the Secret under which the CAs are stored.
pub const SECRET_KEY: &str = "authorities.v1.json";

/// One CA. It is added, is published in the `caBundle`, signs, is retired by its successor, and is dropped, in that
/// order.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority {
    #[serde(serialize_with = "write_pem", deserialize_with = "read_pem")]
    pub certificate: Certificate,
    /// The private key. `None` is a CA that is only kept trusted, because a replica may still serve a certificate from
    /// it.
    pub key: Option<String>,
    /// When the CA starts to sign. This is set once the CA has been read back from every `caBundle`.
    #[serde(default, with = "rfc3339::option")]
    pub signs_from: Option<OffsetDateTime>,
    /// When the CA is dropped. This is set at its retirement, to a time by which its last serving certificate has
    /// expired.
    #[serde(default, with = "rfc3339::option")]
    pub trusted_until: Option<OffsetDateTime>,
}

impl Authority {
    /// Makes a new CA.
    pub fn new(now: OffsetDateTime, until: OffsetDateTime) -> Result<Self, rcgen::Error> {
        let issued = issue::authority(now, until)?;
        let certificate = Certificate::all_in(issued.certificate.as_bytes()).pop();
        let certificate = certificate.ok_or(rcgen::Error::CouldNotParseCertificate)?;
        Ok(Self { certificate, key: Some(issued.key), signs_from: None, trusted_until: None })
    }

    /// Keeps a CA trusted whose key is lost.
    pub fn keyless(certificate: &Certificate, until: OffsetDateTime) -> Self {
        Self { certificate: certificate.clone(), key: None, signs_from: None, trusted_until: Some(until) }
    }

    /// When the CA was made.
    pub fn issued(&self) -> OffsetDateTime {
        self.certificate.not_before.saturating_add(BACK_DATING)
    }

    /// When the CA expires or is dropped, whichever comes first.
    pub fn end(&self) -> OffsetDateTime {
        self.trusted_until.map_or(self.certificate.not_after, |until| until.min(self.certificate.not_after))
    }

    /// Whether the CA may sign at this time.
    pub fn can_sign_at(&self, time: OffsetDateTime) -> bool {
        self.key.is_some()
            && self.certificate.is_valid_at(time)
            && self.signs_from.is_some_and(|from| (from..self.end()).contains(&time))
    }
}

/// Reads the stored CAs. It returns `None` if any part is damaged, because what is left might lack a CA that is in use.
pub fn decode(stored: &[u8]) -> Option<Vec<Authority>> {
    let authorities: Vec<Authority> = serde_json::from_slice(stored).ok()?;
    let is_whole = |authority: &Authority| authority.key.iter().all(|key| authority.certificate.has_key(key));
    authorities.iter().all(is_whole).then_some(authorities)
}

fn write_pem<S: Serializer>(certificate: &Certificate, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&certificate.pem)
}

fn read_pem<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Certificate, D::Error> {
    Certificate::all_in(String::deserialize(deserializer)?.as_bytes()).pop().ok_or(D::Error::custom("no certificate"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use time::Duration;

    use super::*;

    fn authority() -> Authority {
        let now = OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap();
        Authority::new(now, now + Duration::DAY).unwrap()
    }

    #[test]
    fn the_released_format_opens_whole_and_is_what_is_written() {
        let (old, new) = (authority(), authority());
        let released = json!([
            {"certificate": old.certificate.pem, "key": null, "signsFrom": null, "trustedUntil": "2027-01-16T08:00:05Z"},
            {"certificate": new.certificate.pem, "key": new.key, "signsFrom": "2027-01-15T08:00:05Z", "trustedUntil": null},
        ]);
        let opened = decode(released.to_string().as_bytes()).unwrap();
        assert_eq!((SECRET_KEY, json!(opened)), ("authorities.v1.json", released));
        let signs_at = |seconds| opened[1].can_sign_at(new.issued() + Duration::seconds(seconds));
        assert_eq!([4, 5, 86_399, 86_400].map(signs_at), [false, true, true, false]);
    }

    #[test]
    fn any_damage_is_noticed() {
        let (one, other) = (authority(), authority());
        for damaged in [
            json!({}),
            json!([one, {"certificate": "none"}]),
            json!([{"certificate": one.certificate.pem, "key": other.key}]),
            json!([{"certificate": one.certificate.pem, "key": ""}]),
            json!([{"certificate": one.certificate.pem, "signsFrom": "soon"}]),
        ] {
            assert!(decode(damaged.to_string().as_bytes()).is_none(), "{damaged}");
        }
    }
}
