//! What a container's GPU variables must be for each `Holding`, and the edits that make them so.
//!
//! The table does not depend on what was done before. So a second pass also undoes our own hiding, when a later webhook
//! has added a GPU.

use strum::VariantArray;

use super::classified_container::{ClassifiedContainer, Holding};
use super::classified_pod::ClassifiedPod;
use super::fraction;
use super::keys::RequestedDevices;
use crate::k8s::{EnvEntry, Variable};
use crate::policy::Vendor;
use crate::text::{Quoted, clip, printable};

#[derive(Clone, Copy)]
enum WantedState {
    Untouched,
    /// The variable must have exactly one entry, with this literal value.
    Exactly(&'static str),
    NoEntry,
    NoEmptyEntry,
}

fn wanted_state(pod: &ClassifiedPod, container: &ClassifiedContainer, variable: Variable) -> WantedState {
    match (variable, container.holding) {
        (_, Holding::Unrequested) => WantedState::Untouched,
        (Variable::Nvidia, Holding::Nvidia) => WantedState::NoEntry,
        (Variable::Nvidia, _) if keeps_binder_reference(container) => WantedState::Untouched,
        (Variable::Nvidia, _) if keeps_driver_libraries(container) => WantedState::Exactly("none"),
        (Variable::Nvidia, _) => WantedState::Exactly("void"),
        (Variable::Cuda, Holding::Nothing)
            if pod.policy.set_cuda_visible_devices && !pod.may_use_unknown_gpu(container) =>
        {
            WantedState::Exactly("")
        }
        (Variable::Cuda, Holding::Nothing) => WantedState::Untouched,
        (Variable::Cuda, _) => WantedState::NoEmptyEntry,
        (Variable::Amd, _) if container.vendors.contains(&Vendor::Amd) => WantedState::NoEntry,
        // A `void` stays in any cluster, so that a pod is not denied when the last AMD node leaves.
        (Variable::Amd, _) if pod.has_amd_nodes || last_literal(container, variable) == Some("void") => {
            WantedState::Exactly("void")
        }
        (Variable::Amd | Variable::Swarm, _) => WantedState::NoEntry,
    }
}

/// Whether the container is a fraction that takes the variable from its binder's ConfigMap.
pub fn keeps_binder_reference(container: &ClassifiedContainer) -> bool {
    container.holding == Holding::Fraction && fraction::binder_reference(container.spec).is_some()
}

/// Whether the container asks for the driver's libraries alone, and the policy lets it.
pub fn keeps_driver_libraries(container: &ClassifiedContainer) -> bool {
    container.may_load_driver_libraries
        && container.holding != Holding::Nvidia
        && last_literal(container, Variable::Nvidia) == Some("none")
}

fn last_literal<'a>(container: &ClassifiedContainer<'a>, variable: Variable) -> Option<&'a str> {
    container.spec.env.entries(variable).next_back()?.literal()
}

/// The edits that one container's `env` needs.
pub struct EnvEdits<'a> {
    pub container: &'a ClassifiedContainer<'a>,
    /// One edit for each variable that is not as the table wants it.
    pub edits: Vec<VariableEdit<'a>>,
}

/// The edit of one variable.
pub struct VariableEdit<'a> {
    pub variable: Variable,
    /// The value that the variable must end with. Without one, the edit only removes entries.
    pub value: Option<&'static str>,
    /// The entry that keeps its place, because later `$(VAR)` references depend on the order.
    pub reused: Option<&'a EnvEntry<'a>>,
    pub removed: Vec<&'a EnvEntry<'a>>,
    /// The author's entry that would have taken effect, unless it hid the GPUs anyway.
    pub overridden: Option<&'a EnvEntry<'a>>,
}

/// Works out the edits that a container's GPU variables need.
pub fn edits_for<'a>(pod: &ClassifiedPod, container: &'a ClassifiedContainer<'a>) -> EnvEdits<'a> {
    let edits = Variable::VARIANTS.iter().filter_map(|variable| edit(pod, container, *variable));
    EnvEdits { container, edits: edits.collect() }
}

/// The edit that one variable needs. `None` is a variable that is right already.
pub fn edit<'a>(
    pod: &ClassifiedPod,
    container: &ClassifiedContainer<'a>,
    variable: Variable,
) -> Option<VariableEdit<'a>> {
    let env = &container.spec.env;
    let mut entries = env.entries(variable);
    let wanted_state = wanted_state(pod, container, variable);
    let (value, reused, removed) = match wanted_state {
        WantedState::Untouched => return None,
        WantedState::Exactly(value) => (Some(value), entries.next(), entries.collect()),
        WantedState::NoEntry => (None, None, entries.collect()),
        WantedState::NoEmptyEntry => (None, None, entries.filter(|entry| entry.literal() == Some("")).collect()),
    };
    let is_lost = |entry: &&EnvEntry| match entry.literal() {
        _ if matches!(wanted_state, WantedState::NoEmptyEntry) => false,
        Some(literal) => Some(literal) != value && !hides_gpus(variable, literal),
        None => true,
    };
    let edit =
        VariableEdit { variable, value, reused, removed, overridden: env.effective_entries(variable).find(is_lost) };
    (edit.new_entry().is_some() || !edit.removed.is_empty()).then_some(edit)
}

fn hides_gpus(variable: Variable, value: &str) -> bool {
    match variable {
        Variable::Nvidia => RequestedDevices::of(value) == RequestedDevices::None,
        Variable::Cuda => matches!(value, "" | "-1"),
        Variable::Amd => matches!(value, "" | "void"),
        Variable::Swarm => false,
    }
}

/// An entry's name, made safe to print, because the names of Swarm's variables are the author's text.
pub fn printable_name(entry: &EnvEntry) -> String {
    printable(&clip(&entry.name, 63)).into_owned()
}

impl VariableEdit<'_> {
    /// The value to write, unless the reused entry has it already.
    pub fn new_entry(&self) -> Option<&'static str> {
        self.value.filter(|value| self.reused.and_then(EnvEntry::literal) != Some(value))
    }

    /// The name of the variable, as the container has it.
    pub fn name(&self) -> String {
        self.removed.first().map_or_else(|| self.variable.name().to_owned(), |entry| printable_name(entry))
    }

    /// Whether the edit belongs to `keep-allocation`, and not to `hide-gpus`.
    fn keeps_allocation(&self, container: &ClassifiedContainer) -> bool {
        match self.variable {
            Variable::Nvidia | Variable::Cuda => self.value.is_none(),
            Variable::Amd | Variable::Swarm => {
                container.has_gpu() && (self.value.is_none() || self.overridden.is_some())
            }
        }
    }
}

impl<'a> EnvEdits<'a> {
    /// Whether the container could see the wrong GPUs without these edits. The `void` for AMD's runtime is not
    /// insisted on, because the first AMD node can join between our two calls.
    pub fn is_needed(&self) -> bool {
        self.edits.iter().any(|edit| edit.variable != Variable::Amd || edit.reused.is_some() || edit.value.is_none())
    }

    /// The edits that `hide-gpus` reports.
    pub fn hiding(&self) -> impl Iterator<Item = &VariableEdit<'a>> {
        self.edits.iter().filter(|edit| !edit.keeps_allocation(self.container))
    }

    /// The edits that `keep-allocation` reports.
    pub fn keeping_allocation(&self) -> impl Iterator<Item = &VariableEdit<'a>> {
        self.edits.iter().filter(|edit| edit.keeps_allocation(self.container))
    }

    /// Returns the index of the first entry whose value the author loses, and all such entries as `NAME="value" and
    /// ...`.
    pub fn overridden<'e>(&self, edits: impl Iterator<Item = &'e VariableEdit<'e>>) -> Option<(String, String)> {
        let lost: Vec<_> = edits.filter_map(|edit| edit.overridden).collect();
        let field = format!("/env/{}", lost.first()?.index);
        let described = lost.iter().map(|entry| match entry.literal() {
            Some(value) => format!("{}={}", printable_name(entry), Quoted(value)),
            None => format!("{} (from valueFrom)", printable_name(entry)),
        });
        Some((field, described.collect::<Vec<_>>().join(" and ")))
    }
}
