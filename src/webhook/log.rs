//! The server's log lines about reviews and refusals.

use std::fmt::Display;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::{Level, warn};

use super::body::Refusal;
use super::endpoint::Endpoint;
use super::metrics::ReviewOutcome;
use super::request::{AdmissionRequest, RequestHeader};
use crate::rules::{Action, Verdict};
use crate::text::{clip, printable};

/// Logs one review. Routine ones are logged at the debug level only, because in enforce mode nearly every pod is
/// changed.
pub fn review(endpoint: Endpoint, review: &AdmissionRequest, verdict: &Verdict, outcome: ReviewOutcome) {
    let (request, metadata) = (&review.header, review.object.metadata());
    let rules = |action| {
        let findings = verdict.findings.iter().filter(|finding| finding.action == action);
        findings.map(|finding| finding.rule.id).collect::<Vec<_>>().join(",")
    };
    macro_rules! at {
        ($level:expr) => {
            tracing::event!(
                $level,
                path = <&str>::from(endpoint),
                outcome = <&str>::from(outcome),
                uid = text(&request.uid),
                operation = text(&request.operation),
                kind = text(&request.kind.kind),
                subresource = text(&request.sub_resource),
                namespace = text(&request.namespace),
                workload = text(&review.workload()),
                name = text(if metadata.name.is_empty() { &metadata.generate_name } else { &metadata.name }),
                user = text(&request.user_info.username),
                dry_run = request.dry_run == "true",
                deny = rules(Action::Deny),
                warn = rules(Action::Warn),
                change = rules(Action::Change),
                excused = rules(Action::Excused),
                findings = verdict.findings.iter().map(|finding| &*finding.message).collect::<Vec<_>>().join("\n"),
                "review"
            )
        };
    }
    if outcome == ReviewOutcome::WouldChange || verdict.findings.iter().any(|finding| finding.action != Action::Change)
    {
        at!(Level::INFO);
    } else {
        at!(Level::DEBUG);
    }
}

/// Logs a pod that is past the limits of our view.
pub fn unreadable_pod(endpoint: Endpoint, request: &RequestHeader, outcome: ReviewOutcome, cause: &str) {
    static RATE: LogRate = LogRate::new();
    if let Some(skipped) = RATE.next_line() {
        let (namespace, user) = (text(&request.namespace), text(&request.user_info.username));
        let (path, outcome) = (<&str>::from(endpoint), <&str>::from(outcome));
        warn!(path, outcome, uid = text(&request.uid), namespace, user, cause, skipped, "unreadable pod");
    }
}

/// Logs a request that got an HTTP error.
pub fn refusal(endpoint: Endpoint, (status, cause): &Refusal) {
    static RATE: LogRate = LogRate::new();
    if let Some(skipped) = RATE.next_line() {
        warn!(path = <&str>::from(endpoint), status = status.as_u16(), cause, skipped, "refused a request");
    }
}

/// Logs a connection that was closed before its client was done.
pub fn closed_connection(peer: IpAddr, cause: &dyn Display) {
    static RATE: LogRate = LogRate::new();
    if let Some(skipped) = RATE.next_line() {
        warn!(%peer, %cause, skipped, "closed a connection");
    }
}

/// Logs that a port cannot take a connection, as when no file is left.
pub fn failed_accept(error: &std::io::Error) {
    static RATE: LogRate = LogRate::new();
    if let Some(skipped) = RATE.next_line() {
        warn!(%error, skipped, "could not accept a connection");
    }
}

/// Logs a read from the API server that failed, or is tried again.
pub fn failed_read(object: &str, cause: &dyn Display) {
    static RATE: LogRate = LogRate::new();
    if let Some(skipped) = RATE.next_line() {
        warn!(object = text(object), %cause, skipped, "look-up failed");
    }
}

fn text(text: &str) -> String {
    printable(&clip(text, 256)).into_owned()
}

/// Bounds how often one kind of line is written, where any client can cause it.
struct LogRate(Mutex<LogPeriod>);

struct LogPeriod {
    start: Option<Instant>,
    lines: u32,
    skipped: u64,
}

impl LogRate {
    const PERIOD: Duration = Duration::from_secs(10);
    const MOST_LINES: u32 = 10;

    const fn new() -> Self {
        Self(Mutex::new(LogPeriod { start: None, lines: 0, skipped: 0 }))
    }

    /// Returns how many lines were skipped since the last one, or `None` if this one is to be skipped too.
    fn next_line(&self) -> Option<u64> {
        let mut period = self.0.lock();
        if period.start.is_none_or(|start| start.elapsed() >= Self::PERIOD) {
            (period.start, period.lines) = (Some(Instant::now()), 0);
        }
        if period.lines == Self::MOST_LINES {
            period.skipped += 1;
            return None;
        }
        period.lines += 1;
        Some(std::mem::take(&mut period.skipped))
    }
}
