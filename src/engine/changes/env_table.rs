//! What the GPU variables must be for each holding, and the edits that get a container there.
//!
//! The table needs no memory, so a second pass also undoes our own hiding when a later webhook has
//! added a GPU.

use json_patch::PatchOperation;
use serde_json::{Value, json};
use strum::VariantArray;

use super::patch;
use crate::engine::fraction;
use crate::engine::keys::Devices;
use crate::engine::member::{Holding, Member};
use crate::engine::subject::Subject;
use crate::pod::{EnvEntry, Variable};
use crate::policy::Vendor;
use crate::text::{Quoted, clip, printable};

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
        (Variable::Nvidia, _) if keeps_binder_reference(member) => Target::Untouched,
        (Variable::Nvidia, _) if keeps_driver_libraries(member) => Target::Exactly("none"),
        (Variable::Nvidia, _) => Target::Exactly("void"),
        (Variable::Cuda, Holding::Nothing) if subject.policy.set_cuda_visible_devices => Target::Exactly(""),
        (Variable::Cuda, Holding::Nothing) => Target::Untouched,
        (Variable::Cuda, _) => Target::NoEmptyEntry,
        (Variable::Amd, _) if member.vendors.contains(&Vendor::Amd) => Target::NoEntry,
        // A `void` stays in any cluster, so that a pod is not denied when the last AMD node leaves.
        (Variable::Amd, _) if subject.has_amd_nodes || last_literal(member, variable) == Some("void") => {
            Target::Exactly("void")
        }
        (Variable::Amd | Variable::Swarm, _) => Target::NoEntry,
    }
}

/// Whether the container is a fraction that takes the variable from its binder's ConfigMap.
pub fn keeps_binder_reference(member: &Member) -> bool {
    member.holding == Holding::Fraction && fraction::binder_reference(member.container).is_some()
}

/// Whether the container asks for the driver's libraries alone, and the policy lets it.
pub fn keeps_driver_libraries(member: &Member) -> bool {
    member.may_load_driver_libraries
        && member.holding != Holding::Nvidia
        && last_literal(member, Variable::Nvidia) == Some("none")
}

fn last_literal<'a>(member: &Member<'a>, variable: Variable) -> Option<&'a str> {
    member.container.env.entries(variable).next_back()?.literal()
}

pub struct Plan<'a> {
    pub member: &'a Member<'a>,
    /// Only for variables that are not as the table wants them.
    edits: Vec<Edit<'a>>,
}

pub struct Edit<'a> {
    pub variable: Variable,
    /// The value to end with. Without one the edit only removes.
    pub value: Option<&'static str>,
    /// The entry that stays where it is, for later `$(VAR)` references.
    reused: Option<&'a EnvEntry<'a>>,
    removed: Vec<&'a EnvEntry<'a>>,
    /// The author's entry that would have taken effect, unless it hid the GPUs anyway.
    pub overridden: Option<&'a EnvEntry<'a>>,
}

pub fn plan<'a>(subject: &Subject, member: &'a Member<'a>) -> Plan<'a> {
    let edits = Variable::VARIANTS.iter().filter_map(|variable| edit(subject, member, *variable));
    Plan { member, edits: edits.collect() }
}

/// The edit that one variable needs. `None` is a variable that is right already.
pub fn edit<'a>(subject: &Subject, member: &Member<'a>, variable: Variable) -> Option<Edit<'a>> {
    let env = &member.container.env;
    let mut entries = env.entries(variable);
    let target = target(subject, member, variable);
    let (value, reused, removed) = match target {
        Target::Untouched => return None,
        Target::Exactly(value) => (Some(value), entries.next(), entries.collect()),
        Target::NoEntry => (None, None, entries.collect()),
        Target::NoEmptyEntry => (None, None, entries.filter(|entry| entry.literal() == Some("")).collect()),
    };
    let is_lost = |entry: &&EnvEntry| match entry.literal() {
        _ if matches!(target, Target::NoEmptyEntry) => false,
        Some(literal) => Some(literal) != value && !hides_gpus(variable, literal),
        None => true,
    };
    let edit = Edit { variable, value, reused, removed, overridden: env.effective_entries(variable).find(is_lost) };
    (edit.new_entry().is_some() || !edit.removed.is_empty()).then_some(edit)
}

fn hides_gpus(variable: Variable, value: &str) -> bool {
    match variable {
        Variable::Nvidia => Devices::of(value) == Devices::None,
        Variable::Cuda => matches!(value, "" | "-1"),
        Variable::Amd => matches!(value, "" | "void"),
        Variable::Swarm => false,
    }
}

/// An entry's name, safe to print. Swarm's names are the author's text.
pub fn printable_name(entry: &EnvEntry) -> String {
    printable(&clip(&entry.name, 63)).into_owned()
}

impl Edit<'_> {
    /// The value to write, unless the reused entry has it already.
    fn new_entry(&self) -> Option<&'static str> {
        self.value.filter(|value| self.reused.and_then(EnvEntry::literal) != Some(value))
    }

    /// The name of the variable, as the container has it.
    pub fn name(&self) -> String {
        self.removed.first().map_or_else(|| self.variable.name().to_owned(), |entry| printable_name(entry))
    }

    /// Whether the edit is `keep-allocation`'s, and not `hide-gpus`'s.
    fn keeps_allocation(&self, member: &Member) -> bool {
        match self.variable {
            Variable::Nvidia | Variable::Cuda => self.value.is_none(),
            Variable::Amd | Variable::Swarm => member.has_gpu() && (self.value.is_none() || self.overridden.is_some()),
        }
    }
}

impl<'a> Plan<'a> {
    /// Whether the container could see the wrong GPUs without these edits. The `void` for AMD's runtime is not
    /// insisted on, because the first AMD node can join between our two calls.
    pub fn is_needed(&self) -> bool {
        self.edits.iter().any(|edit| edit.variable != Variable::Amd || edit.reused.is_some() || edit.value.is_none())
    }

    /// The edits that `hide-gpus` reports.
    pub fn hiding(&self) -> impl Iterator<Item = &Edit<'a>> {
        self.edits.iter().filter(|edit| !edit.keeps_allocation(self.member))
    }

    /// The edits that `keep-allocation` reports.
    pub fn revealing(&self) -> impl Iterator<Item = &Edit<'a>> {
        self.edits.iter().filter(|edit| edit.keeps_allocation(self.member))
    }

    /// Where the author's first lost value is, and all of them as `NAME="value" and ...`.
    pub fn overridden<'e>(&self, edits: impl Iterator<Item = &'e Edit<'e>>) -> Option<(String, String)> {
        let lost: Vec<_> = edits.filter_map(|edit| edit.overridden).collect();
        let field = format!("/env/{}", lost.first()?.index);
        let described = lost.iter().map(|entry| match entry.literal() {
            Some(value) => format!("{}={}", printable_name(entry), Quoted(value)),
            None => format!("{} (from valueFrom)", printable_name(entry)),
        });
        Some((field, described.collect::<Vec<_>>().join(" and ")))
    }

    pub fn write(&self, patch: &mut Vec<PatchOperation>) {
        if self.edits.is_empty() {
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
