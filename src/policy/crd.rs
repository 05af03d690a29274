//! The CustomResourceDefinition, generated from the type. A test keeps the chart's copy the same.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use kube::{CustomResource, CustomResourceExt, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::inheritance::INHERITED_FIELDS;
use super::schema;
use super::spec::Policy;

/// The type from which the resource gets its names and its schema. The empty description keeps this comment from
/// replacing that of `Policy`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(transparent)]
#[schemars(description = "")]
#[kube(
    group = "gpuveil.io",
    version = "v1alpha1",
    kind = "GpuPolicy",
    root = "Definition",
    plural = "gpupolicies",
    status = "PolicyStatus",
    doc = "A GpuPolicy tells gpuveil how to treat the pods of the namespaces whose label gpuveil.io/policy names it. The one called default serves namespaces without that label.",
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Runtime-Class", "type": "string", "jsonPath": ".spec.runtimeClassName"}"#,
    printcolumn = r#"{"name": "Expiry", "type": "string", "jsonPath": ".status.expiry"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
pub struct PolicySpec(Policy);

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
pub struct PolicyStatus {
    /// The condition Ready is True while the policy is in force. Its reason is RuntimeClassMissing or HandlerMissing
    /// if the policy's runtime class is not added to pods, because it does not exist or no GPU node can run it.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    conditions: Vec<Condition>,

    /// How many of the policy's permissions have run out, and how many will within a week.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    expiry: String,
}

/// The CustomResourceDefinition, for a release that has these checks.
pub fn crd(check_ids: &[&str]) -> CustomResourceDefinition {
    let mut crd = Definition::crd();
    for root in crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        (root.title, root.required) = (None, None);
        if let Some(spec) = root.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            // The fields' own defaults apply only where `spec` exists.
            spec.default = Some(JSON(json!({})));
            for (name, field) in spec.properties.iter_mut().flatten() {
                match name.as_str() {
                    "actions" => schema::refuse_unknown_checks(field, check_ids),
                    "exceptions" => schema::refuse_exceptions_for_unknown_checks(field, check_ids),
                    // The API server would store the default, and the field would never be left out.
                    name if INHERITED_FIELDS.contains(&name) => field.default = None,
                    _ => {}
                }
            }
        }
    }
    crd
}
