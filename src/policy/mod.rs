//! The GpuPolicy type, its defaults and its validation.

mod crd;
mod exception;
mod expiry;
mod glob;
mod inheritance;
mod matcher;
mod namespace;
mod read;
mod resolve;
mod schema;
mod spec;
mod taint;

pub use crd::{GpuPolicy, crd};
pub use exception::Exception;
pub use expiry::{Expiry, ExpiryState};
pub use glob::{Glob, LONGEST_GLOB};
pub use inheritance::{DeclaredPolicy, INHERITED_FIELDS};
pub use matcher::ContainerMatcher;
pub use namespace::{
    DEFAULT_POLICY, EXCLUDED_NAMESPACES, MODE_LABEL, Mode, NamespaceAssignment, POLICY_LABEL, REGISTRATION,
};
pub use read::{API_VERSION, KIND};
pub use resolve::{DecodedPolicy, PolicySet, PolicyUnavailable, ResolvedPolicy, inherit};
pub use schema::LONGEST_LIST;
pub use spec::{CheckAction, MOST_GPUS_PER_NODE, OtherResource, Policy};
pub use taint::{PolicyTaint, Vendor};
