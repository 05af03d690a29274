//! The CustomResourceDefinition, generated from the type. A test keeps the chart's copy the same.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use kube::{CustomResource, CustomResourceExt, Resource};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::spec::Policy;

// Gives the resource its names and its schema. A doc comment here would replace that of `Policy`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(transparent)]
#[kube(
    group = "gpuveil.io",
    version = "v1alpha1",
    kind = "GpuPolicy",
    root = "Definition",
    plural = "gpupolicies",
    status = "Status",
    doc = "A GpuPolicy tells gpuveil how to treat the pods of the namespaces whose label gpuveil.io/policy names it. The one called default serves namespaces without that label.",
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Runtime-Class", "type": "string", "jsonPath": ".spec.runtimeClassName"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
pub struct Spec(Policy);

/// A stored policy, not decoded yet: one that does not decode must not stop the watch of the others.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Definition)]
pub struct GpuPolicy {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

/// What gpuveil makes of the policy.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// The condition Ready is True while the policy is in force. Its reason is RuntimeClassMissing
    /// if the policy's runtime class does not exist, and so is not added to pods.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    conditions: Vec<Condition>,
}

pub fn crd() -> CustomResourceDefinition {
    let mut crd = Definition::crd();
    for root in crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        (root.title, root.required) = (None, None);
        if let Some(spec) = root.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            // The fields' own defaults apply only where `spec` exists.
            spec.default = Some(JSON(json!({})));
        }
    }
    crd
}

/// What the API server checks at `kubectl apply`. `read.rs` checks the same for files.
pub(super) mod schema {
    use strum::VariantArray;

    use super::*;
    use crate::policy::Check;
    use crate::policy::read::EMPTY_EXEMPTION;

    pub const OBJECT_NAME_OR_EMPTY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$";
    pub const KEY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
    pub const VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";

    /// The API server drops a mistyped field unless the client asks for strictness, and an exemption
    /// that loses a condition grows. So unknown fields are kept, and counted, for every client.
    /// No field may be nullable: a null would count as unknown.
    pub fn refuse_unknown_fields(schema: &mut Schema) {
        let fields: Vec<_> = schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|all| all.keys().cloned())
            .collect();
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
        add_rule(
            schema,
            &format!("self.all(id, id in ['{}'])", ids.join("', '")),
            &format!("has an {}", Check::unknown()),
        );
    }

    pub fn refuse_empty_exemption(schema: &mut Schema) {
        add_rule(schema, "has(self.podLabels) || has(self.containers) || has(self.images)", EMPTY_EXEMPTION);
    }

    fn add_rule(schema: &mut Schema, rule: &str, message: &str) {
        if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([])) {
            rules.push(json!({"rule": rule, "message": message}));
        }
    }
}
