//! A second `kubectl apply` of a bare Pod tries to undo our changes, and the API server refuses that.
//! So an update gets the stored pod's GPU variables and tolerations back. It never gets anything new.

use std::collections::{HashMap, HashSet};

use json_patch::PatchOperation;
use serde_json::Value;

use super::changes::patch;
use crate::pod::Variable;

/// Takes the two pod specs whole, because it copies fields that the view leaves out.
pub fn carry_over(new: &Value, old: &Value) -> Vec<PatchOperation> {
    let mut operations = Vec::new();
    for list in ["initContainers", "containers"] {
        let stored: HashMap<_, _> =
            items(old, list).iter().map(|container| (container["name"].as_str(), container)).collect();
        for (index, container) in items(new, list).iter().enumerate().filter(|(_, container)| container.is_object()) {
            let Some(stored) = stored.get(&container["name"].as_str()) else { continue };
            let (env, stored_env) = (items(container, "env"), items(stored, "env"));
            // The whole list goes back, because its order counts too.
            if env != stored_env && other_variables(env).eq(other_variables(stored_env)) {
                operations.push(patch::add(format!("/spec/{list}/{index}/env"), stored_env.into()));
            }
        }
    }

    let tolerations = items(new, "tolerations");
    let kept: HashSet<_> = tolerations.iter().map(identity).collect();
    let missing = items(old, "tolerations").iter().filter(|toleration| !kept.contains(&identity(toleration)));
    if new.is_object() {
        patch::append(&mut operations, "/spec/tolerations", tolerations.is_empty(), missing.cloned().collect());
    }
    operations
}

fn items<'a>(object: &'a Value, field: &str) -> &'a [Value] {
    object[field].as_array().map_or(&[], Vec::as_slice)
}

fn other_variables(env: &[Value]) -> impl Iterator<Item = &Value> {
    env.iter().filter(|entry| entry["name"].as_str().and_then(Variable::named).is_none())
}

/// Everything but `tolerationSeconds`, which an update may change.
fn identity(toleration: &Value) -> [&str; 4] {
    ["key", "operator", "value", "effect"].map(|field| toleration[field].as_str().unwrap_or_default())
}
