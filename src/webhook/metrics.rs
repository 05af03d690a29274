//! The metrics of reviews and findings. Every label value is a constant of ours, so no user can add a series.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use strum::{IntoStaticStr, VariantArray};

use super::endpoint::Endpoint;
use super::request::RequestKind;
use super::response::ResponseMode;
use crate::rules::{Finding, Verdict};

type ReviewLabels<const N: usize> = [(&'static str, &'static str); N];

/// How a review ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ReviewOutcome {
    Allowed,
    Changed,
    Denied,
    WouldChange,
    WouldDeny,
    /// The review was about nothing that we judge.
    Ignored,
    /// The request got an HTTP error.
    Error,
}

impl ReviewOutcome {
    /// The outcome of a review that has this verdict.
    pub fn of(verdict: &Verdict, response_mode: ResponseMode) -> Self {
        match (response_mode, verdict.allowed(), verdict.patch.is_empty()) {
            (ResponseMode::Patch, _, false) => Self::Changed,
            (ResponseMode::AllowOrDeny, false, _) => Self::Denied,
            (ResponseMode::DryRun | ResponseMode::WarnAuthor, false, _) => Self::WouldDeny,
            (ResponseMode::DryRun, true, false) => Self::WouldChange,
            _ => Self::Allowed,
        }
    }
}

/// The counts and durations of reviews, and the counts of findings.
pub struct ReviewMetrics {
    pub ready: Gauge,
    reviews: Family<ReviewLabels<2>, Counter>,
    durations: Family<ReviewLabels<1>, Histogram>,
    findings: Family<ReviewLabels<4>, Counter>,
}

impl ReviewMetrics {
    /// Registers the metrics.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            ready: Gauge::default(),
            reviews: Family::default(),
            // The buckets run from 25 microseconds to past the deadline of look-ups.
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 4.0, 10))),
            findings: Family::default(),
        };
        registry.register("ready", "Whether /readyz passes", metrics.ready.clone());
        registry.register(
            "reviews",
            "Calls from the API server, which may be several for one pod",
            metrics.reviews.clone(),
        );
        registry.register_with_unit(
            "review_duration",
            "Time from a request's headers to its answer",
            Unit::Seconds,
            metrics.durations.clone(),
        );
        registry.register(
            "findings",
            "Findings; those on /audit were reported and not applied",
            metrics.findings.clone(),
        );
        // A series that starts at zero lets an alert see the first error or denial.
        let errors = Endpoint::VARIANTS.iter().map(|&endpoint| (endpoint, ReviewOutcome::Error));
        for (endpoint, outcome) in errors.chain([(Endpoint::Validate, ReviewOutcome::Denied)]) {
            metrics.reviews.get_or_create_owned(&[("path", endpoint.into()), ("outcome", outcome.into())]);
        }
        metrics
    }

    /// Counts one review.
    pub fn count_review(&self, endpoint: Endpoint, outcome: ReviewOutcome, duration: Duration) {
        self.reviews.get_or_create(&[("path", endpoint.into()), ("outcome", outcome.into())]).inc();
        self.durations.get_or_create(&[("path", endpoint.into())]).observe(duration.as_secs_f64());
    }

    /// Counts the findings of one review.
    pub fn count_findings(&self, endpoint: Endpoint, request_kind: RequestKind, findings: &[Finding]) {
        let object = if matches!(request_kind, RequestKind::Template(_)) { "template" } else { "pod" };
        for finding in findings {
            let labels = [
                ("path", endpoint.into()),
                ("object", object),
                ("rule", finding.rule.id),
                ("action", finding.action.into()),
            ];
            self.findings.get_or_create(&labels).inc();
        }
    }
}
