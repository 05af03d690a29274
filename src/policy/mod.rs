//! The GpuPolicy type, its defaults and its validation.

mod crd;
mod glob;
mod matcher;
mod namespace;
mod read;
mod resolve;
mod schema;
mod spec;
mod taint;

pub use crd::{GpuPolicy, crd};
pub use matcher::ContainerMatcher;
pub use namespace::{
    DEFAULT_POLICY, EXCLUDED_NAMESPACES, MODE_LABEL, Mode, NamespaceAssignment, POLICY_LABEL, REGISTRATION,
};
pub use read::{API_VERSION, KIND};
pub use resolve::{DecodedPolicy, PolicyUnavailable, resolve_policy};
pub use spec::{CheckAction, Policy};
pub use taint::{PolicyTaint, Vendor};
