//! The admission webhook: wire types, handlers, server and metrics.

mod admit;
mod body;
mod departure;
mod log;
mod metrics;
mod request;
mod response;
mod routes;
mod server;
mod source;

use std::sync::Arc;

use prometheus_client::registry::Registry;
use strum::{IntoStaticStr, VariantArray};

use crate::tls::Validity;
pub use routes::{admin_routes, review_routes};
pub use server::{runtime, serve_plain, serve_tls};
pub use source::Source;

/// The path gives the mode, so our caches cannot disagree with the API server about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
enum Path {
    #[strum(serialize = "/mutate")]
    Mutate,
    #[strum(serialize = "/validate")]
    Validate,
    #[strum(serialize = "/audit")]
    Audit,
}

pub struct Webhook {
    source: Source,
    validity: Validity,
    pub departure: departure::Departure,
    intake: body::Intake,
    metrics: metrics::Metrics,
    registry: Registry,
}

impl Webhook {
    pub fn new(source: Source, validity: Validity, mut registry: Registry) -> Arc<Self> {
        let metrics = metrics::Metrics::register(&mut registry);
        Arc::new(Self {
            source,
            validity,
            departure: Default::default(),
            intake: Default::default(),
            metrics,
            registry,
        })
    }
}

/// An HTTP error, for a request that gets no AdmissionReview back.
type Refusal = (axum::http::StatusCode, String);
