//! What all reviews share.

use std::sync::Arc;

use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;

use super::body::BodyLimiter;
use super::denials::Denials;
use super::drain::Drain;
use super::evaluator::Evaluator;
use super::metrics::ReviewMetrics;
use crate::tls::Validity;

/// The most reviews that have a thread of their own at one time, which bounds the memory of their views.
const MOST_THREADS: usize = 2;

/// The state that the handlers of all paths share.
pub struct Webhook {
    pub evaluator: Evaluator,
    pub validity: Validity,
    pub drain: Drain,
    pub body_limiter: BodyLimiter,
    pub threads: Arc<Semaphore>,
    pub metrics: ReviewMetrics,
    pub denials: Denials,
    pub registry: Registry,
}

impl Webhook {
    /// Creates the state, and registers the metrics of reviews.
    pub fn new(evaluator: Evaluator, validity: Validity, mut registry: Registry) -> Arc<Self> {
        let metrics = ReviewMetrics::register(&mut registry);
        Arc::new(Self {
            evaluator,
            validity,
            drain: Default::default(),
            body_limiter: Default::default(),
            threads: Semaphore::new(MOST_THREADS).into(),
            metrics,
            denials: Denials::register(&mut registry),
            registry,
        })
    }
}
