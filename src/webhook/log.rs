//! One log line for a review.

use tracing::Level;

use super::endpoint::Endpoint;
use super::metrics::ReviewOutcome;
use super::request::RequestHeader;
use crate::k8s::Metadata;
use crate::rules::{Action, Verdict};
use crate::text::{clip, printable};

/// Logs one review. Routine ones are logged at the debug level only, because in enforce mode nearly every pod is
/// changed.
pub fn review(
    endpoint: Endpoint,
    request: &RequestHeader,
    metadata: &Metadata,
    verdict: &Verdict,
    outcome: ReviewOutcome,
) {
    let text = |text: &str| printable(&clip(text, 256)).into_owned();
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
