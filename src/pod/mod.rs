//! The few pod fields that rules read, borrowed from the JSON that holds them.

mod affinity;
mod env;
mod lenient;
pub mod names;
pub mod quantity;
mod toleration;
mod view;
pub mod workload;

pub use env::{Env, EnvEntry, EnvSource, Variable};
pub use lenient::{List, Object, Pairs, Text};
pub use toleration::{Taint, Toleration};
pub use view::{Container, Metadata, Pod, PodSpec};
