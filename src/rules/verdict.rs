//! What the rules answer.

use serde::{Serialize, Serializer};
use strum::IntoStaticStr;

use super::patch::PatchOperation;
use crate::policy::Exception;

/// The result of evaluating one pod.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The mutations. Their paths start at the pod, as `/spec/...` and `/metadata...` do.
    pub patch: Vec<PatchOperation>,
    /// The findings, of which there is at most one for each rule and action.
    pub findings: Vec<Finding>,
}

impl Verdict {
    /// Whether no finding denies the pod.
    pub fn allowed(&self) -> bool {
        self.messages(Action::Deny).next().is_none()
    }

    /// The messages of the findings that have this action.
    pub fn messages(&self, action: Action) -> impl Iterator<Item = &str> {
        self.findings.iter().filter(move |finding| finding.action == action).map(|finding| finding.message.as_str())
    }

    /// The denial of a pod that could not be judged at all.
    pub fn unjudged(rule: Rule, explanation: &str) -> Self {
        let message = format!("[{}] {explanation}", rule.id);
        let finding = Finding {
            rule,
            action: Action::Deny,
            containers: Vec::new(),
            message,
            pointer: String::new(),
            exception: None,
        };
        Self { patch: Vec::new(), findings: vec![finding] }
    }
}

/// What one rule has to say about a pod.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub action: Action,
    pub containers: Vec<String>,
    /// One printable line: `[rule-id] containers: cause. Fix.`
    pub message: String,
    /// The first field at fault, as a JSON pointer from the pod.
    #[serde(skip)]
    pub pointer: String,
    /// The narrowest exception that would lift the denial. Only `suggest_exceptions` fills it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Box<Exception>>,
}

/// What a finding does to the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
pub enum Action {
    Change,
    Warn,
    Deny,
    /// The check would have warned or denied, and one of the policy's exceptions covers the pod.
    Excused,
}

/// The name of a mutation, a check, or a reason why a pod cannot be judged. It serializes as its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// The id that messages, metrics and policies use, such as `hide-gpus`.
    pub id: &'static str,
    /// What the rule finds or does, in one line.
    pub summary: &'static str,
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id)
    }
}
