//! The answer to a scrape, and metrics whose values are worked out for it.

use std::fmt;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// The answer to a request for `/metrics`.
pub fn metrics_response(registry: &Registry) -> Response {
    let mut body = String::new();
    match text::encode(&mut body, registry) {
        Ok(()) => {
            ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body).into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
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
