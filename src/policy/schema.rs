//! What the API server checks at `kubectl apply`. `read.rs` checks the same for files.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSON, JSONSchemaProps, JSONSchemaPropsOrArray, ValidationRule,
};
use schemars::Schema;
use serde_json::{Value, json};

/// The message for a `ContainerMatcher` that has no field.
pub const EMPTY_EXEMPTION: &str =
    "an empty entry would exempt every container; give podLabels, containers, images or namespaces";

/// The end of the message for an `expiresAt` that cannot be read.
pub const UNREADABLE_DATE: &str = "is no date like 2027-03-01, and no time like 2027-03-01T12:00:00Z";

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
    // The rules of a flattened type would count only that type's fields.
    schema.remove("x-kubernetes-validations");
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

/// Makes the schema of `exceptions` refuse the id of a check that does not exist.
pub fn refuse_exceptions_for_unknown_checks(exceptions: &mut JSONSchemaProps, check_ids: &[&str]) {
    let checks = item_of(exceptions).and_then(|exception| exception.properties.as_mut()?.get_mut("checks"));
    if let Some(id) = checks.and_then(item_of) {
        id.enum_ = Some(check_ids.iter().map(|id| JSON(json!(id))).collect());
    }
}

fn item_of(list: &mut JSONSchemaProps) -> Option<&mut JSONSchemaProps> {
    match list.items.as_mut()? {
        JSONSchemaPropsOrArray::Schema(item) => Some(item),
        JSONSchemaPropsOrArray::Schemas(_) => None,
    }
}

/// Makes the schema of a `ContainerMatcher` refuse one that has no field, and so would match every container.
pub fn refuse_empty_exemption(schema: &mut Schema) {
    add_rule(
        schema,
        "has(self.podLabels) || has(self.containers) || has(self.images) || has(self.namespaces)",
        EMPTY_EXEMPTION,
    );
}

/// Makes the schema of `expiresAt` refuse what `Expiry` cannot read. `timestamp` fails on a day that does not exist.
pub fn refuse_unreadable_date(schema: &mut Schema) {
    let zone = "(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])";
    let pattern = format!("^[0-9]{{4}}(-[0-9]{{2}}){{2}}(T[0-9]{{2}}(:[0-9]{{2}}){{2}}([.][0-9]+)?{zone})?$");
    let time = "timestamp(size(self) == 10 ? self + 'T00:00:00Z' : self)";
    schema.insert("maxLength".into(), 64.into());
    add_rule(schema, &format!("self.matches('{pattern}') && {time}.getFullYear() > 0"), UNREADABLE_DATE);
}

fn add_rule(schema: &mut Schema, rule: &str, message: &str) {
    if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([])) {
        rules.push(json!({"rule": rule, "message": message}));
    }
}

/// The most items that a list in a policy may have.
pub const LONGEST_LIST: usize = 128;
