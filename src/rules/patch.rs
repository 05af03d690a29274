//! JSON Patch operations. One that does not apply fails the pod with an error that does not name us, even under
//! `failurePolicy: Ignore`.

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// One operation of a JSON Patch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PatchOperation {
    pub op: PatchVerb,
    pub path: String,
    /// The value, which every operation but a removal has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<JsonText>,
}

/// What an operation does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PatchVerb {
    Add,
    Replace,
    Remove,
}

/// A value that is already encoded. A review only sends its values, and a tree of them is slow to build.
#[derive(Clone, Debug, Serialize)]
pub struct JsonText(Box<RawValue>);

impl JsonText {
    fn of(value: impl Serialize) -> Self {
        Self(to_raw_value(&value).expect("our values have only text as keys"))
    }

    /// The JSON.
    pub fn get(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// Names and texts, which are encoded as a JSON object in this order.
pub struct TextFields<'a>(pub Vec<(&'a str, &'a str)>);

impl Serialize for TextFields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

/// Builds an `add` operation, which also overwrites a field that is null or empty.
pub fn add(path: String, value: impl Serialize) -> PatchOperation {
    PatchOperation { op: PatchVerb::Add, path, value: Some(JsonText::of(value)) }
}

/// Builds a `replace` operation.
pub fn replace(path: String, value: impl Serialize) -> PatchOperation {
    PatchOperation { op: PatchVerb::Replace, path, value: Some(JsonText::of(value)) }
}

/// Builds a `remove` operation.
pub fn remove(path: String) -> PatchOperation {
    PatchOperation { op: PatchVerb::Remove, path, value: None }
}

/// Appends to a list, which may be absent or null if it is empty.
pub fn append(patch: &mut Vec<PatchOperation>, list: &str, is_empty: bool, items: Vec<impl Serialize>) {
    if !is_empty {
        patch.extend(items.into_iter().map(|item| add([list, "/-"].concat(), item)));
    } else if !items.is_empty() {
        patch.push(add(list.to_owned(), items));
    }
}
