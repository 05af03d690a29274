//! A metric whose value is worked out at each scrape.

use std::fmt;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;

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
