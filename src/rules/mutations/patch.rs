//! Builds JSON Patch operations. One that does not apply fails the pod with an error that does not name us, even under
//! `failurePolicy: Ignore`.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::Value;

/// Builds an `add` operation, which also overwrites a field that is null or empty.
pub fn add(path: String, value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: pointer(path), value })
}

/// Builds a `replace` operation.
pub fn replace(path: String, value: Value) -> PatchOperation {
    PatchOperation::Replace(ReplaceOperation { path: pointer(path), value })
}

/// Builds a `remove` operation.
pub fn remove(path: String) -> PatchOperation {
    PatchOperation::Remove(RemoveOperation { path: pointer(path) })
}

/// Appends to a list, which may be absent or null if it is empty.
pub fn append(patch: &mut Vec<PatchOperation>, list: &str, is_empty: bool, items: Vec<Value>) {
    if !is_empty {
        patch.extend(items.into_iter().map(|item| add(format!("{list}/-"), item)));
    } else if !items.is_empty() {
        patch.push(add(list.to_owned(), items.into()));
    }
}

fn pointer(path: String) -> PointerBuf {
    PointerBuf::parse(path).expect("our paths hold only constants and indexes")
}
