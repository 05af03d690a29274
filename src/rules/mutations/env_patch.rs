//! The patch that makes a container's edits of its GPU variables.

use crate::gpu::EnvEdits;
use crate::rules::patch::{self, PatchOperation, TextFields};

/// The most entries that are removed from one list. The API server copies the list for each, so past this many they are
/// overwritten with a variable that means nothing.
pub const MOST_REMOVALS: usize = 64;

/// Adds the operations for one container's edits to the patch.
pub fn write(edits: &EnvEdits, patch: &mut Vec<PatchOperation>) {
    if edits.edits.is_empty() {
        return;
    }
    let env = edits.container.pointer("/env");
    let mut appended = Vec::new();
    for edit in &edits.edits {
        let Some(value) = edit.new_entry() else { continue };
        // The whole entry is replaced, because the API server refuses `value` beside `valueFrom`.
        let entry = TextFields(vec![("name", edit.variable.name()), ("value", value)]);
        match edit.reused {
            Some(reused) => patch.push(patch::replace(format!("{env}/{}", reused.index), entry)),
            None => appended.push(entry),
        }
    }
    // Entries are removed from the end, so that the indexes stay true.
    let mut removed: Vec<_> = edits.edits.iter().flat_map(|edit| &edit.removed).map(|entry| entry.index).collect();
    removed.sort_unstable();
    let paths = removed.iter().rev().map(|index| format!("{env}/{index}"));
    if removed.len() <= MOST_REMOVALS {
        patch.extend(paths.map(patch::remove));
    } else {
        patch.extend(paths.map(|path| patch::replace(path, TextFields(vec![("name", "GPUVEIL_REMOVED")]))));
    }
    patch::append(patch, &env, edits.container.spec.env.is_empty(), appended);
}
