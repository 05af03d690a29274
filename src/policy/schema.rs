//! What the API server checks at `kubectl apply`. `read.rs` checks the same for files.

use schemars::Schema;
use serde_json::{Value, json};
use strum::VariantArray;

use super::check::Check;

pub const EMPTY_EXEMPTION: &str = "an empty entry would exempt every container; give podLabels, containers or images";

pub const OBJECT_NAME_OR_EMPTY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$";
pub const KEY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
pub const VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";

/// The API server drops a mistyped field unless the client asks for strictness, and an exemption
/// that loses a condition grows. So unknown fields are kept, and counted, for every client.
/// No field may be nullable: a null would count as unknown.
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

pub fn refuse_unknown_checks(schema: &mut Schema) {
    let ids: Vec<_> = Check::VARIANTS.iter().map(|check| check.id()).collect();
    schema.insert("maxProperties".into(), 64.into());
    add_rule(schema, &format!("self.all(id, id in ['{}'])", ids.join("', '")), &format!("has an {}", Check::unknown()));
}

pub fn refuse_empty_exemption(schema: &mut Schema) {
    add_rule(schema, "has(self.podLabels) || has(self.containers) || has(self.images)", EMPTY_EXEMPTION);
}

fn add_rule(schema: &mut Schema, rule: &str, message: &str) {
    if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([])) {
        rules.push(json!({"rule": rule, "message": message}));
    }
}
