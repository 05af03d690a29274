//! The metrics of `monitor`, and the paths that serve them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::{Registry, Unit};
use strum::VariantArray;
use time::OffsetDateTime;

use crate::diagnose::Certainty;
use crate::diagnose::doctor::{FaultId, MonitorPass};
use crate::webhook::http_response::{line, read_only};
use crate::webhook::{Routes, Sampled, metrics_response};

/// The most namespaces that one metric names, or one certainty of `leaking_containers`.
const MOST_NAMESPACES: usize = 200;
/// The label value that stands for the rest. No namespace can have this name.
const OTHER_NAMESPACES: &str = "(other)";

type LabelledGauges = Family<Vec<(&'static str, String)>, Gauge>;

/// The series of one pass. They are replaced together, so that a scrape never finds a metric half filled.
#[derive(Default)]
struct PassSeries {
    leaking_containers: LabelledGauges,
    pods_needing_restart: LabelledGauges,
    unprotected_gpu_pods: LabelledGauges,
    faults: LabelledGauges,
}

/// The results of the newest pass, and how the passes went.
#[derive(Default)]
pub struct MonitorMetrics {
    series: Arc<Mutex<PassSeries>>,
    last_whole_pass: Gauge,
    duration: Gauge<f64, AtomicU64>,
    unread_objects: Gauge,
    passes: Family<[(&'static str, &'static str); 1], Counter>,
}

impl MonitorMetrics {
    /// Registers the metrics.
    pub fn register(registry: &mut Registry, interval: Duration) -> Self {
        let this = Self::default();
        let mut add = |name: &str, help: &str, select: fn(&PassSeries) -> &LabelledGauges| {
            let series = Arc::clone(&this.series);
            registry.register(name, help, Sampled(move || select(&series.lock()).clone()));
        };
        add("leaking_containers", "Running containers that see GPUs which are not theirs", |all| {
            &all.leaking_containers
        });
        add("pods_needing_restart", "Leaking pods of enforcing namespaces that admission has not seen", |all| {
            &all.pods_needing_restart
        });
        add("unprotected_gpu_pods", "GPU pods in namespaces that do not enforce", |all| &all.unprotected_gpu_pods);
        add("faults", "Faults that doctor finds", |all| &all.faults);

        let own = registry.sub_registry_with_prefix("monitor");
        let help = "When the last whole pass ended; zero until the first";
        own.register_with_unit("last_pass_timestamp", help, Unit::Seconds, this.last_whole_pass.clone());
        own.register_with_unit("pass_duration", "How long the last pass took", Unit::Seconds, this.duration.clone());
        let interval = ConstGauge::new(interval.as_secs_f64());
        own.register_with_unit("interval", "The wait after each pass", Unit::Seconds, interval);
        own.register("passes", "Passes over the cluster", this.passes.clone());
        let help = "Secrets and other single objects that the last pass could not read";
        own.register("unread_objects", help, this.unread_objects.clone());
        this
    }

    /// Counts a pass that ended with an error.
    pub fn count_failure(&self) {
        self.passes.get_or_create(&[("outcome", "failed")]).inc();
    }

    /// Replaces the results. A pass that is not whole shows what it found, but no zero and no new time.
    pub fn publish(&self, pass: MonitorPass, duration: Duration) {
        let (series, is_whole) = (PassSeries::default(), !pass.not_seen.may_hide_findings());
        for (certainty, counts) in pass.leaking_containers {
            set_by_namespace(&series.leaking_containers, counts, Some(certainty));
        }
        set_by_namespace(&series.pods_needing_restart, pass.pods_needing_restart, None);
        set_by_namespace(&series.unprotected_gpu_pods, pass.unprotected_gpu_pods, None);
        for id in FaultId::VARIANTS.iter().filter(|id| !id.needs_a_pod()) {
            let count = pass.faults.iter().filter(|fault| fault.id == *id).count();
            if count > 0 || is_whole {
                series.faults.get_or_create(&vec![("fault", id.to_string())]).set(count as i64);
            }
        }
        *self.series.lock() = series;
        self.duration.set(duration.as_secs_f64());
        self.unread_objects.set(pass.unread_objects as i64);
        self.passes.get_or_create(&[("outcome", if is_whole { "whole" } else { "partial" })]).inc();
        if is_whole {
            self.last_whole_pass.set(OffsetDateTime::now_utc().unix_timestamp());
        }
    }
}

/// Gives the namespaces with the highest counts a series each, and the rest one together.
fn set_by_namespace(gauges: &LabelledGauges, counts: BTreeMap<String, u64>, certainty: Option<Certainty>) {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    for (rank, (namespace, count)) in counts.into_iter().enumerate() {
        let mut labels = vec![("namespace", if rank < MOST_NAMESPACES { namespace } else { OTHER_NAMESPACES.into() })];
        labels.extend(certainty.map(|certainty| ("certainty", <&str>::from(certainty).to_owned())));
        gauges.get_or_create(&labels).inc_by(count as i64);
    }
}

/// The paths of the port.
pub fn routes(registry: Registry) -> Routes {
    Routes::new(move |request, _| {
        ready(match request.uri().path() {
            "/healthz" => read_only(request.method(), || line(StatusCode::OK, "ok")),
            "/metrics" => read_only(request.method(), || metrics_response(&registry)),
            _ => line(StatusCode::NOT_FOUND, "the paths are /healthz and /metrics"),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_bounded_and_keep_the_total_and_the_worst_namespaces() {
        let mut random = fastrand::Rng::with_seed(1);
        for namespaces in [0, 1, MOST_NAMESPACES, MOST_NAMESPACES + 1, 5000] {
            let counts: BTreeMap<_, _> =
                (0..namespaces).map(|number| (format!("n{number}"), random.u64(1..999))).collect();
            let (gauges, mut registry, mut text) = (LabelledGauges::default(), Registry::default(), String::new());
            set_by_namespace(&gauges, counts.clone(), None);
            registry.register("pods", "", gauges);
            prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
            let series = text.lines().filter_map(|line| line.strip_prefix("pods{namespace=\"")?.split_once("\"} "));
            let series: BTreeMap<_, u64> = series.map(|(name, value)| (name, value.parse().unwrap())).collect();

            assert_eq!(series.len(), namespaces.min(MOST_NAMESPACES + 1));
            assert_eq!(series.values().sum::<u64>(), counts.values().sum::<u64>());
            let (named, rest): (Vec<_>, Vec<_>) =
                counts.iter().partition(|(name, _)| series.contains_key(name.as_str()));
            assert!(named.iter().map(|(_, count)| count).min() >= rest.iter().map(|(_, count)| count).max());
        }
    }
}
