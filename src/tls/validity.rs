//! When the certificates in use were issued and when they expire, for the metrics and for readiness.

use std::ops::Range;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Registry, Unit};
use time::OffsetDateTime;

const SERVING: &str = "serving";

type Times = Family<[(&'static str, &'static str); 1], Gauge>;

/// The lives of the serving certificate and of its CA.
#[derive(Clone, Default)]
pub struct Validity {
    issued: Times,
    expiry: Times,
}

impl Validity {
    /// Registers the metrics of both certificates.
    pub fn register(registry: &mut Registry) -> Self {
        let validity = Self::default();
        for (name, help, times) in [
            ("certificate_issued_timestamp", "When each certificate in use was issued", &validity.issued),
            ("certificate_expiry_timestamp", "When each certificate in use expires", &validity.expiry),
        ] {
            registry.register_with_unit(name, help, Unit::Seconds, times.clone());
        }
        validity
    }

    /// Whether there is a serving certificate that has not expired.
    pub fn can_serve(&self) -> bool {
        let expiry = self.expiry.get(&[("certificate", SERVING)]);
        expiry.is_some_and(|expiry| expiry.get() > OffsetDateTime::now_utc().unix_timestamp())
    }

    /// Records the life of a new serving certificate.
    pub fn set_serving(&self, life: Range<OffsetDateTime>) {
        self.set(SERVING, life);
    }

    /// Records the life of the CA that signs.
    pub fn set_authority(&self, life: Range<OffsetDateTime>) {
        self.set("ca", life);
    }

    fn set(&self, certificate: &'static str, life: Range<OffsetDateTime>) {
        self.issued.get_or_create(&[("certificate", certificate)]).set(life.start.unix_timestamp());
        self.expiry.get_or_create(&[("certificate", certificate)]).set(life.end.unix_timestamp());
    }
}
