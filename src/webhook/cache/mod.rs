//! Watches and look-ups that supply policies and facts to the server, and the reads of the other commands.

mod cluster_cache;
mod kind_cache;
mod lookup;
mod metrics;
mod policies;
mod secret_probe;
mod status;
mod stores;

pub use cluster_cache::ClusterCache;
pub use lookup::deadline;
