//! The AdmissionReview that we send back. kube's own type is not used, because it writes the patch as a list of numbers
//! and gives denials no status code.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::request::{REVIEW_API_VERSION, REVIEW_KIND};
use crate::rules::{Action, Verdict};

/// What is done with a verdict.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResponseMode {
    /// Apply the patch, and never deny.
    Patch,
    /// Deny, and never patch.
    AllowOrDeny,
    /// Say what enforcing would do.
    DryRun,
    /// Tell the author of a workload what its pods will meet. Routine changes are no news there.
    WarnAuthor,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResponseReview<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: &'a AdmissionResponse<'a>,
}

/// The `response` of an AdmissionReview.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionResponse<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<DenialStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

/// The status of a denial. It has no list of causes, because with that and the code 422, kubectl would print neither
/// our message nor our name.
#[derive(Serialize)]
struct DenialStatus {
    code: u16,
    reason: &'static str,
    message: String,
}

impl<'a> AdmissionResponse<'a> {
    /// An answer that admits the request unchanged.
    pub fn allow(uid: &'a str) -> Self {
        Self { uid, allowed: true, ..Self::default() }
    }

    /// Turns the answer into a denial.
    pub fn deny(self, message: String) -> Self {
        Self { allowed: false, status: Some(DenialStatus { code: 403, reason: "Forbidden", message }), ..self }
    }

    /// Adds a warning.
    pub fn warn(mut self, warning: String) -> Self {
        self.warnings.push(warning);
        self
    }

    /// The answer that carries out a verdict.
    pub fn to_verdict(uid: &'a str, verdict: &Verdict, response_mode: ResponseMode) -> Self {
        let mut response = Self::allow(uid);
        // Denials come first, because the API server drops the last warnings when there are too many.
        for action in [Action::Deny, Action::Warn, Action::Change, Action::Excused] {
            let (annotation, prefix) = match (response_mode, action) {
                (ResponseMode::AllowOrDeny, Action::Deny) => ("denied", None),
                (ResponseMode::DryRun, Action::Deny) => ("would-deny", Some("gpuveil would deny: ")),
                (ResponseMode::WarnAuthor, Action::Deny) => ("would-deny", Some("gpuveil will deny its pods: ")),
                (ResponseMode::DryRun, Action::Warn) => ("would-warn", Some("gpuveil would warn: ")),
                (_, Action::Warn) => ("warned", Some("")),
                (ResponseMode::DryRun, Action::Change) => ("would-change", Some("gpuveil would change: ")),
                (_, Action::Excused) => ("excused", None),
                _ => continue,
            };
            let messages: Vec<_> = verdict.messages(action).collect();
            if !messages.is_empty() {
                response.audit_annotations.insert(annotation, messages.join("\n"));
                response.warnings.extend(
                    prefix.iter().flat_map(|prefix| messages.iter().map(move |message| format!("{prefix}{message}"))),
                );
            }
        }
        match response_mode {
            ResponseMode::Patch if !verdict.patch.is_empty() => Self {
                patch_type: Some("JSONPatch"),
                patch: Some(BASE64_STANDARD.encode(to_json(&verdict.patch))),
                ..response
            },
            ResponseMode::AllowOrDeny if !verdict.allowed() => {
                response.deny(verdict.messages(Action::Deny).collect::<Vec<_>>().join("\n"))
            }
            _ => response,
        }
    }

    /// The whole AdmissionReview, as JSON.
    pub fn to_json(&self) -> Vec<u8> {
        to_json(&ResponseReview { api_version: REVIEW_API_VERSION, kind: REVIEW_KIND, response: self })
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(1024);
    serde_json::to_writer(&mut json, value).expect("these types have only text as keys, and a Vec takes every byte");
    json
}
