//! Prints a patch as a diff. The diff has no context lines, because those would print the other variables, which may be
//! secrets, into build logs.

use std::collections::BTreeMap;
use std::io;

use json_patch::PatchOperation;
use serde_json::Value;

use crate::k8s::field_path;
use crate::manifest::{PodResult, to_yaml};

/// Returns the lines of one pod's diff.
pub fn lines(result: &PodResult) -> io::Result<Vec<String>> {
    let object = &result.object;
    let mut lines = Vec::new();
    let mut last_parent = None;
    for operation in &result.patch {
        let Some((parent, field)) = operation.path().split_back() else { continue };
        let holder = parent.resolve(object.value).ok();
        if last_parent.replace(parent) != Some(parent) {
            let place = if parent.is_root() { object.kind.to_owned() } else { field_path(parent.as_str()) };
            let name = holder.and_then(|holder| holder["name"].as_str()).map_or_default(|name| format!(" ({name})"));
            lines.push(format!("@@ line {}: {place}{name} @@", object.line(operation.path().as_str())));
        }

        let old = holder.and_then(|holder| match holder {
            Value::Array(items) => items.get(field.encoded().parse::<usize>().ok()?),
            _ => holder.get(&*field.decoded()),
        });
        let new = match operation {
            PatchOperation::Add(add) => Some(&add.value),
            PatchOperation::Replace(replace) => Some(&replace.value),
            _ => None,
        };
        for (sign, value) in [("- ", old), ("+ ", new)] {
            let Some(value) = value else { continue };
            let in_place = if holder.is_some_and(Value::is_array) {
                to_yaml(&[value])
            } else {
                to_yaml(&BTreeMap::from([(field.decoded(), value)]))
            };
            lines.extend(in_place.map_err(io::Error::other)?.lines().map(|line| [sign, line].concat()));
        }
    }
    Ok(lines)
}
