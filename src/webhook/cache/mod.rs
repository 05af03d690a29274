//! The watches and look-ups that supply policies and facts to the server.

mod cluster_cache;
mod kind_cache;
mod live_reader;
mod lookup;
mod metrics;
mod policies;
mod recent_edits;
mod registration;
mod secret_probe;
mod shared_reads;
mod status;
mod stores;
mod trimmed_object;
mod waiting;

pub use cluster_cache::ClusterCache;
pub use recent_edits::EDIT_MEMORY;
