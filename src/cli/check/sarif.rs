//! The format `-o sarif`, which is SARIF 2.1.0. Routine changes are left out, since each result becomes an alert.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::manifest::{CheckReport, FileDiagnostic};
use crate::rules::{Action, all_rules};

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Builds the SARIF log of a report.
pub fn log(report: &CheckReport) -> Value {
    let used = all_rules().filter(|rule| report.problems().any(|(_, located)| located.finding.rule == *rule));
    let rules: Vec<_> = used.map(|rule| json!({"id": rule, "shortDescription": {"text": rule.summary}})).collect();
    let results = report.problems().map(|(result, located)| {
        json!({
            "ruleId": located.finding.rule,
            "level": if located.finding.action == Action::Deny { "error" } else { "warning" },
            "message": message(&located.finding.message),
            "locations": locations(result.file, Some(located.line)),
        })
    });
    let notification = |level, diagnostic: &FileDiagnostic| json!({"level": level, "message": message(&diagnostic.message), "locations": locations(&diagnostic.file, diagnostic.line)});
    let errors = report.errors.iter().map(|error| notification("error", error));
    let notifications: Vec<_> = errors.chain(report.notes.iter().map(|note| notification("note", note))).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "gpuveil", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": report.errors.is_empty(), "toolExecutionNotifications": notifications}],
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

/// Builds a SARIF message. Brackets are escaped, because viewers make a link of `[text](target)`, which a container's
/// name could spell.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

fn locations(file: &str, line: Option<u32>) -> Value {
    let uri = utf8_percent_encode(file.trim_start_matches("./"), ESCAPED_IN_URI).to_string();
    let uri = if uri.starts_with('/') { format!("file://{uri}") } else { uri };
    json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.unwrap_or(1)}}}])
}
