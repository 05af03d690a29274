//! A DRA DeviceClass.

use serde::Deserialize;

/// The part of a DeviceClass's spec that lets its devices serve an extended resource.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClassSpec {
    pub extended_resource_name: Option<String>,
}
