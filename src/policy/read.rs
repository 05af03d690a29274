//! Turns a GpuPolicy object into a valid policy, or finds the place and the cause of its fault.

use std::sync::LazyLock;

use json_patch::jsonptr::Token;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::glob::{Glob, LONGEST_GLOB};
use super::inheritance::{DeclaredPolicy, INHERITED_FIELDS};
use super::matcher::{ContainerMatcher, LONGEST_REASON};
use super::namespace::DEFAULT_POLICY;
use super::schema;
use super::schema::{EMPTY_EXEMPTION, LONGEST_LIST};
use super::spec::{MOST_GPUS_PER_NODE, Policy};
use crate::k8s::{FieldError, names};
use crate::text::Quoted;

/// The `kind` of a policy object.
pub const KIND: &str = "GpuPolicy";
/// The `apiVersion` of a policy object.
pub const API_VERSION: &str = "gpuveil.io/v1alpha1";
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Document {
    api_version: String,
    kind: String,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    #[serde(default)]
    spec: Policy,
    #[serde(rename = "status")]
    _status: Option<IgnoredAny>,
}

impl DeclaredPolicy {
    /// Reads a whole GpuPolicy object, as a person wrote it.
    pub fn from_object(object: &Value, check_ids: &[&str]) -> Result<Self, FieldError> {
        let document: Document = FieldError::decode(&without_nulls(object))?;
        require(document.kind == KIND, "/kind", || format!("expected {KIND}, found {}", Quoted(&document.kind)))?;
        require(document.api_version == API_VERSION, "/apiVersion", || {
            format!("expected {API_VERSION}, found {}", Quoted(&document.api_version))
        })?;
        document.spec.validate(check_ids).map_err(|error| error.under("/spec"))?;
        let is_default = object["metadata"]["name"] == DEFAULT_POLICY;
        let inherited = INHERITED_FIELDS.into_iter().filter(|field| !is_default && object["spec"][field].is_null());
        Ok(Self { policy: document.spec, inherited: inherited.collect() })
    }

    /// Reads a spec that the API server stored. A field that this release lacks is skipped, so that an
    /// old replica keeps working during an upgrade. Deeper ones are not: they may narrow an exemption.
    pub fn from_stored(name: &str, mut spec: Value, check_ids: &[&str]) -> Result<Self, FieldError> {
        // The schema has every field, also one that the built-in policy leaves out.
        static SCHEMA: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(Policy).into());
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|field, _| SCHEMA["properties"].get(field).is_some());
        }
        let object =
            serde_json::json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec});
        Self::from_object(&object, check_ids)
    }
}

impl Policy {
    fn validate(&self, check_ids: &[&str]) -> Result<(), FieldError> {
        // Every field is named, so that a new one does not compile until it is validated.
        let Self {
            taints,
            runtime_class_name: class,
            set_cuda_visible_devices: _,
            extra_resources,
            other_resources,
            extra_device_classes,
            gpus_per_node,
            allow_unrequested,
            allow_driver_libraries,
            exceptions,
            actions,
        } = self;
        for id in actions.keys() {
            let pointer = format!("/actions/{}", Token::new(id).encoded());
            require(check_ids.contains(&id.as_str()), &pointer, || schema::unknown_check(check_ids))?;
        }
        require(class.is_empty() || names::is_object_name(class), "/runtimeClassName", || {
            format!("{} is no RuntimeClass name: use lower-case letters, digits, '-' and '.'", Quoted(class))
        })?;
        each(taints, "/taints", |taint| {
            require(names::is_key(&taint.key), "/key", || {
                format!(
                    "{} is no taint key: write one like nvidia.com/gpu, with value and effect as fields of their own",
                    Quoted(&taint.key)
                )
            })?;
            require(names::is_value(&taint.value), "/value", || {
                format!("{} is no taint value: use up to 63 letters, digits, '-', '_' and '.'", Quoted(&taint.value))
            })
        })?;
        each(extra_resources, "/extraResources", validate_glob)?;
        each(other_resources, "/otherResources", |other| {
            validate_glob(&other.name).map_err(|error| error.under("/name"))
        })?;
        require((1..=MOST_GPUS_PER_NODE).contains(gpus_per_node), "/gpusPerNode", || {
            format!("give a number from 1 to {MOST_GPUS_PER_NODE}")
        })?;
        each(exceptions, "/exceptions", |exception| {
            require(!exception.checks.is_empty(), "/checks", || "name at least one check".into())?;
            each(&exception.checks, "/checks", |id| {
                require(check_ids.contains(&id.as_str()), "", || schema::unknown_check(check_ids))
            })?;
            validate_exemption(&exception.matcher)
        })?;
        each(extra_device_classes, "/extraDeviceClasses", validate_glob)?;
        each(allow_unrequested, "/allowUnrequested", validate_exemption)?;
        each(allow_driver_libraries, "/allowDriverLibraries", validate_exemption)
    }
}

fn validate_exemption(entry: &ContainerMatcher) -> Result<(), FieldError> {
    let ContainerMatcher { pod_labels, containers, images, namespaces, expires_at: _, reason } = entry;
    let sizes = [
        ("/podLabels", pod_labels.as_ref().map(|labels| labels.len())),
        ("/containers", containers.as_ref().map(Vec::len)),
        ("/images", images.as_ref().map(Vec::len)),
        ("/namespaces", namespaces.as_ref().map(Vec::len)),
    ];
    require(sizes.iter().any(|(_, size)| size.is_some()), "", || EMPTY_EXEMPTION.into())?;
    for (field, size) in sizes {
        require(size.is_none_or(|size| (1..=LONGEST_LIST).contains(&size)), field, || {
            format!("give 1 to {LONGEST_LIST} items, or leave the field out")
        })?;
    }
    require(reason.as_ref().is_none_or(|reason| reason.chars().count() <= LONGEST_REASON), "/reason", || {
        format!("give at most {LONGEST_REASON} characters")
    })?;
    let lists = [("/containers", containers), ("/images", images), ("/namespaces", namespaces)];
    lists.into_iter().try_for_each(|(field, globs)| each(globs.as_deref().unwrap_or_default(), field, validate_glob))
}

fn validate_glob(glob: &Glob) -> Result<(), FieldError> {
    require((1..=LONGEST_GLOB).contains(&glob.as_str().chars().count()), "", || {
        format!("a pattern has 1 to {LONGEST_GLOB} characters")
    })
}

fn each<T>(items: &[T], at: &str, validate: impl Fn(&T) -> Result<(), FieldError>) -> Result<(), FieldError> {
    require(items.len() <= LONGEST_LIST, at, || format!("give at most {LONGEST_LIST} items"))?;
    items
        .iter()
        .enumerate()
        .try_for_each(|(index, item)| validate(item).map_err(|error| error.under(&format!("{at}/{index}"))))
}

fn require(holds: bool, at: &str, cause: impl FnOnce() -> String) -> Result<(), FieldError> {
    if holds { Ok(()) } else { Err(FieldError { pointer: at.into(), cause: cause() }) }
}

/// Removes the fields that are null, because the API server takes a null field for an absent one.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(name, field)| (name.clone(), without_nulls(field)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}
