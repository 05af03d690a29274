//! Reviews and findings. Every label value is a constant of ours, so no user can add a series.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use strum::{IntoStaticStr, VariantArray};

use super::Path;
use super::request::Topic;
use super::response::Treatment;
use crate::engine::{Finding, Verdict};

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Allowed,
    Changed,
    Denied,
    WouldChange,
    WouldDeny,
    /// It was about nothing that we judge.
    Ignored,
    /// It got an HTTP error.
    Error,
}

impl Outcome {
    pub fn of(verdict: &Verdict, treatment: Treatment) -> Self {
        match (treatment, verdict.allowed(), verdict.patch.is_empty()) {
            (Treatment::Patch, _, false) => Self::Changed,
            (Treatment::Decide, false, _) => Self::Denied,
            (Treatment::DryRun | Treatment::Forewarn, false, _) => Self::WouldDeny,
            (Treatment::DryRun, true, false) => Self::WouldChange,
            _ => Self::Allowed,
        }
    }
}

pub struct Metrics {
    pub ready: Gauge,
    reviews: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    findings: Family<Labels<4>, Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            ready: Gauge::default(),
            reviews: Family::default(),
            // From 25 microseconds to past the deadline of look-ups.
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
        let errors = Path::VARIANTS.iter().map(|&path| (path, Outcome::Error));
        for (path, outcome) in errors.chain([(Path::Validate, Outcome::Denied)]) {
            metrics.reviews.get_or_create_owned(&[("path", path.into()), ("outcome", outcome.into())]);
        }
        metrics
    }

    pub fn count_review(&self, path: Path, outcome: Outcome, duration: Duration) {
        self.reviews.get_or_create(&[("path", path.into()), ("outcome", outcome.into())]).inc();
        self.durations.get_or_create(&[("path", path.into())]).observe(duration.as_secs_f64());
    }

    pub fn count_findings(&self, path: Path, topic: Topic, findings: &[Finding]) {
        let object = if topic == Topic::Template { "template" } else { "pod" };
        for finding in findings {
            let labels = [
                ("path", path.into()),
                ("object", object),
                ("rule", finding.rule.id()),
                ("action", finding.action.into()),
            ];
            self.findings.get_or_create(&labels).inc();
        }
    }
}
