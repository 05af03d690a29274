//! Calls to the API server that the webhook, its certificates and the commands share.

mod client;
mod connect;
pub mod dry_run;
mod objects;
mod watch;

pub use client::{ApiClient, CallError};
pub use connect::{connect, is_in_pod};
pub use dry_run::DryRun;
pub use objects::{DRA_VERSIONS, get_object, get_request};
pub use watch::{WatchOptions, WatchUpdate, watch_objects};
