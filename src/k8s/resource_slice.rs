//! A DRA ResourceSlice.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// The part of a ResourceSlice's spec that says which node has how many devices. It is alike in every API version.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSliceSpec {
    pub driver: String,
    pub node_name: String,
    devices: Option<Vec<IgnoredAny>>,
}

impl ResourceSliceSpec {
    /// How many devices the slice publishes.
    pub fn device_count(&self) -> u64 {
        self.devices.as_ref().map_or(0, Vec::len) as u64
    }
}
