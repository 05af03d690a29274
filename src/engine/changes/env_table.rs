//! What the two variables must be for each holding, and the edits that get a container there.
//!
//! The table needs no memory, so a second pass also undoes our own hiding when a later webhook has
//! added a GPU.

use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::patch;
use crate::engine::member::{Holding, Member};
use crate::engine::subject::Subject;
use crate::pod::{EnvEntry, Variable};
use crate::text::Quoted;

#[derive(Clone, Copy)]
enum Target {
    Untouched,
    /// Exactly one literal entry.
    Exactly(&'static str),
    NoEntry,
    NoEmptyEntry,
}

fn target(subject: &Subject, member: &Member, variable: Variable) -> Target {
    match (variable, member.holding) {
        (_, Holding::Unrequested) => Target::Untouched,
        (Variable::Nvidia, Holding::Nvidia) => Target::NoEntry,
        (Variable::Nvidia, _) if may_keep_sole_entry(subject, member) => Target::Untouched,
        (Variable::Nvidia, _) => Target::Exactly("void"),
        (Variable::Cuda, Holding::Nothing) if subject.policy.set_cuda_visible_devices => Target::Exactly(""),
        (Variable::Cuda, Holding::Nothing) => Target::Untouched,
        (Variable::Cuda, _) => Target::NoEmptyEntry,
    }
}

fn may_keep_sole_entry(subject: &Subject, member: &Member) -> bool {
    let mut entries = member.container.env.entries(Variable::Nvidia);
    let (Some(entry), None) = (entries.next(), entries.next()) else { return false };
    // `none` asks for the driver's libraries and no GPU, but can stop a container under the class that we add.
    let asks_for_libraries = entry.literal() == Some("none") && subject.added_class.is_none();
    // This is how KAI hands over a fraction. An optional reference could let the image's value through.
    let is_from_kai =
        member.holding == Holding::Fraction && entry.required_config_map_key() == Some(Variable::Nvidia.name());
    asks_for_libraries || is_from_kai
}

pub struct Plan<'a> {
    pub member: &'a Member<'a>,
    /// Only for variables that are not as the table wants them.
    edits: Vec<Edit<'a>>,
}

pub struct Edit<'a> {
    pub variable: Variable,
    /// The value to end with. Without one the edit only removes.
    value: Option<&'static str>,
    /// The entry that stays where it is, for later `$(VAR)` references.
    reused: Option<&'a EnvEntry<'a>>,
    removed: Vec<&'a EnvEntry<'a>>,
}

pub fn plan<'a>(subject: &Subject, member: &'a Member<'a>) -> Plan<'a> {
    let edit = |variable| {
        let mut entries = member.container.env.entries(variable);
        let (value, reused, removed) = match target(subject, member, variable) {
            Target::Untouched => return None,
            Target::Exactly(value) => (Some(value), entries.next(), entries.collect()),
            Target::NoEntry => (None, None, entries.collect()),
            Target::NoEmptyEntry => (None, None, entries.filter(|entry| entry.literal() == Some("")).collect()),
        };
        Some(Edit { variable, value, reused, removed })
            .filter(|edit| edit.new_entry().is_some() || !edit.removed.is_empty())
    };
    Plan { member, edits: [Variable::Nvidia, Variable::Cuda].into_iter().filter_map(edit).collect() }
}

impl<'a> Edit<'a> {
    /// The value to write, unless the reused entry has it already.
    fn new_entry(&self) -> Option<&'static str> {
        self.value.filter(|value| self.reused.and_then(EnvEntry::literal) != Some(value))
    }

    /// The first entry that the author loses and that did not hide the GPUs anyway.
    fn overridden(&self) -> Option<&'a EnvEntry<'a>> {
        self.reused.into_iter().chain(self.removed.iter().copied()).find(|entry| {
            !matches!(
                (self.variable, entry.literal()),
                (_, Some("")) | (Variable::Nvidia, Some("void")) | (Variable::Cuda, Some("-1"))
            )
        })
    }
}

impl<'a> Plan<'a> {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The edits that set a variable.
    pub fn hiding(&self) -> impl Iterator<Item = &Edit<'a>> {
        self.edits.iter().filter(|edit| edit.value.is_some())
    }

    /// The edits that take a variable away.
    pub fn revealing(&self) -> impl Iterator<Item = &Edit<'a>> {
        self.edits.iter().filter(|edit| edit.value.is_none())
    }

    /// Where the author's first lost value is, and all of them as `NAME="value" and ...`.
    pub fn overridden<'e>(&self, edits: impl Iterator<Item = &'e Edit<'e>>) -> Option<(String, String)> {
        let lost: Vec<_> = edits.filter_map(|edit| Some((edit.variable, edit.overridden()?))).collect();
        let field = format!("/env/{}", lost.first()?.1.index);
        let described = lost.iter().map(|(variable, entry)| match entry.literal() {
            Some(value) => format!("{variable}={}", Quoted(value)),
            None => format!("{variable} (from valueFrom)"),
        });
        Some((field, described.collect::<Vec<_>>().join(" and ")))
    }

    pub fn write(&self, patch: &mut Vec<PatchOperation>) {
        if self.is_empty() {
            return;
        }
        let env = self.member.pointer("/env");
        let mut appended: Vec<Value> = Vec::new();
        for edit in &self.edits {
            let Some(value) = edit.new_entry() else { continue };
            // A whole entry, because the API server refuses `value` beside `valueFrom`.
            let entry = json!({"name": edit.variable.name(), "value": value});
            match edit.reused {
                Some(reused) => patch.push(patch::replace(format!("{env}/{}", reused.index), entry)),
                None => appended.push(entry),
            }
        }
        // From the end, so that the indexes stay true.
        let mut removed: Vec<_> = self.edits.iter().flat_map(|edit| &edit.removed).map(|entry| entry.index).collect();
        removed.sort_unstable();
        patch.extend(removed.into_iter().rev().map(|index| patch::remove(format!("{env}/{index}"))));
        patch::append(patch, &env, self.member.container.env.is_empty(), appended);
    }
}
