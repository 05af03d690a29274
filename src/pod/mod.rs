//! The few pod fields that rules read, borrowed from the JSON that holds them.

mod affinity;
mod allowance;
mod env;
mod lenient;
pub mod names;
pub mod quantity;
mod scheduling;
mod status;
mod stored;
mod toleration;
mod view;
pub mod workload;

pub use affinity::{Requirement, Term};
pub use allowance::within_allowance;
pub use env::{Env, EnvEntry, EnvSource, KeyReference, Variable};
pub use lenient::{List, Object, Pairs, Text};
pub use scheduling::Scheduling;
pub use stored::StoredPod;
pub use toleration::{Taint, Toleration};
pub use view::{Container, Metadata, Named, Pod, PodClaim, PodSpec};
