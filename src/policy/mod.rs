//! The GpuPolicy type, its defaults and its validation.

mod check;
mod crd;
mod glob;
mod namespace;
mod read;
mod schema;
mod spec;

pub use check::{Check, CheckAction};
pub use crd::{GpuPolicy, crd};
pub use namespace::{Assignment, DEFAULT_POLICY, EXCLUDED_NAMESPACES, MODE_LABEL, Mode, POLICY_LABEL, REGISTRATION};
pub use read::{API_VERSION, KIND};
pub use spec::{ContainerMatcher, Policy, PolicyTaint, Vendor};
