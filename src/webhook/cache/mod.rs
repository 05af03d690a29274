//! The watches and look-ups that supply policies and facts to the server.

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
