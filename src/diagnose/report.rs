//! The parts that all reports have.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::text::listed;

/// Something that is wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem<Id> {
    pub id: Id,
    pub cause: String,
    pub fix: String,
    /// All the nodes, namespaces or webhooks that have the problem.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<String>,
}

impl<Id> Problem<Id> {
    /// Creates a problem that names no object yet.
    pub fn new(id: Id, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { id, cause: cause.into(), fix: fix.into(), objects: Vec::new() }
    }

    /// Records the objects that have the problem, and ends the cause with the first few of their names.
    pub fn about(self, noun: &str, names: &[&str]) -> Self {
        let cause = format!("{} {noun}{}: {}.", self.cause, if names.len() == 1 { "" } else { "s" }, listed(names, 3));
        Self { cause, objects: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    /// Creates a problem that these nodes have.
    pub fn on_nodes(id: Id, nodes: &[&str], cause: &str, fix: impl Into<String>) -> Self {
        Self::new(id, cause, fix).about("Node", nodes)
    }
}

/// One thing that a command could not see.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    pub message: String,
    /// Whether a finding may hide in the gap, so that an empty report does not mean that all is well.
    pub may_hide_findings: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<String>,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.message, listed(&self.objects, 5)).trim_end())
    }
}

/// Everything that a command could not see, each thing once.
#[derive(Debug, Default)]
pub struct Gaps(BTreeMap<String, Gap>);

impl Gaps {
    /// Records a gap that only makes the report less exact.
    pub fn note_imprecision(&mut self, message: impl Into<String>) -> &mut Gap {
        let entry = self.0.entry(message.into());
        entry.or_insert_with_key(|message| Gap {
            message: message.clone(),
            may_hide_findings: false,
            objects: Vec::new(),
        })
    }

    /// Records a gap in which a finding may hide.
    pub fn note_blind_spot(&mut self, message: impl Into<String>) -> &mut Gap {
        let gap = self.note_imprecision(message);
        gap.may_hide_findings = true;
        gap
    }

    /// Marks every gap so far as one in which a finding may hide.
    pub fn all_may_hide_findings(&mut self) {
        self.0.values_mut().for_each(|gap| gap.may_hide_findings = true);
    }

    /// Records a pod that is past the limits of our view. One such pod must not end the command for all others.
    pub fn unreadable_pod(&mut self, json: &RawValue) {
        self.unreadable("pods", json);
    }

    /// Records a workload whose template is past the limits of our view.
    pub fn unreadable_workload(&mut self, json: &RawValue) {
        self.unreadable("workloads", json);
    }

    fn unreadable(&mut self, plural: &str, json: &RawValue) {
        let object: Value = serde_json::from_str(json.get()).unwrap_or_default();
        let name = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default()).join("/");
        self.note_blind_spot(format!("These {plural} are too large to read, and were left out:")).objects.push(name);
    }

    /// Sorts each gap's objects, and drops those that several lists have led to.
    pub fn name_objects_once(&mut self) {
        for gap in self.0.values_mut() {
            gap.objects.sort();
            gap.objects.dedup();
        }
    }

    /// The gaps, in the order of their messages.
    pub fn iter(&self) -> impl Iterator<Item = &Gap> {
        self.0.values()
    }

    /// Whether a finding may hide in any gap.
    pub fn may_hide_findings(&self) -> bool {
        self.iter().any(|gap| gap.may_hide_findings)
    }
}

impl Serialize for Gaps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
