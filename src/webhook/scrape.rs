//! The answer to a scrape, and metrics whose values are worked out for it.

use std::fmt;

use http::{HeaderValue, StatusCode};
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::http_response::{self, HttpResponse};

const OPENMETRICS: HeaderValue = HeaderValue::from_static("application/openmetrics-text; version=1.0.0; charset=utf-8");

/// The answer to a request for `/metrics`.
pub fn metrics_response(registry: &Registry) -> HttpResponse {
    let mut body = String::new();
    match text::encode(&mut body, registry) {
        Ok(()) => http_response::content(OPENMETRICS, body),
        Err(_) => http_response::line(StatusCode::INTERNAL_SERVER_ERROR, "could not encode the metrics"),
    }
}

/// A metric that a function returns.
pub struct Sampled<F>(pub F);

impl<F: Fn() -> M, M: EncodeMetric> EncodeMetric for Sampled<F> {
    fn encode(&self, encoder: MetricEncoder) -> fmt::Result {
        (self.0)().encode(encoder)
    }

    fn metric_type(&self) -> MetricType {
        (self.0)().metric_type()
    }
}

impl<F> fmt::Debug for Sampled<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sampled")
    }
}
