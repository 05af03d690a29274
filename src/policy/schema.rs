//! What the API server checks at `kubectl apply`. `read.rs` checks the same for files.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{JSONSchemaProps, ValidationRule};
use schemars::Schema;
use serde_json::{Value, json};

/// The message for a `ContainerMatcher` that has no field.
pub const EMPTY_EXEMPTION: &str = "an empty entry would exempt every container; give podLabels, containers or images";

/// The pattern of an object's name, which also matches empty text.
pub const OBJECT_NAME_OR_EMPTY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$";
/// The pattern of the key of a label or a taint.
pub const KEY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
/// The pattern of the value of a label or a taint.
pub const VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";

/// Makes a schema refuse fields that it does not know.
///
/// The API server drops a mistyped field unless the client asks for strictness, and an exemption that loses a condition
/// grows. So unknown fields are kept, and counted, for every client. No field may be nullable, because a null would
/// count as unknown.
pub fn refuse_unknown_fields(schema: &mut Schema) {
    let fields: Vec<_> =
        schema.get("properties").and_then(Value::as_object).into_iter().flat_map(|all| all.keys().cloned()).collect();
    let present: Vec<_> = fields.iter().map(|field| format!("(has(self.{field}) ? 1 : 0)")).collect();
    schema.remove("additionalProperties");
    schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    add_rule(
        schema,
        &format!("size(dyn(self)) == {}", present.join(" + ")),
        &format!("has an unknown field; the valid ones are {}", fields.join(", ")),
    );
}

/// The message for a check that does not exist.
pub fn unknown_check(check_ids: &[&str]) -> String {
    format!("unknown check; the valid ones are {}", check_ids.join(", "))
}

/// Makes the schema of `actions` refuse the id of a check that does not exist.
pub fn refuse_unknown_checks(actions: &mut JSONSchemaProps, check_ids: &[&str]) {
    actions.max_properties = Some(64);
    actions.x_kubernetes_validations = Some(vec![ValidationRule {
        rule: format!("self.all(id, id in ['{}'])", check_ids.join("', '")),
        message: Some(format!("has an {}", unknown_check(check_ids))),
        ..ValidationRule::default()
    }]);
}

/// Makes the schema of a `ContainerMatcher` refuse one that has no field, and so would match every container.
pub fn refuse_empty_exemption(schema: &mut Schema) {
    add_rule(schema, "has(self.podLabels) || has(self.containers) || has(self.images)", EMPTY_EXEMPTION);
}

fn add_rule(schema: &mut Schema, rule: &str, message: &str) {
    if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([])) {
        rules.push(json!({"rule": rule, "message": message}));
    }
}

/// The most items that a list in a policy may have.
pub const LONGEST_LIST: usize = 128;
