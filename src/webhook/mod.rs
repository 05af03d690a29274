//! The admission webhook: wire types, handlers, server and metrics.

mod admit;
mod body;
mod cache;
mod drain;
mod endpoint;
mod evaluator;
mod log;
mod metrics;
mod request;
mod response;
mod reviewed_object;
mod routes;
mod server;
mod state;

pub use cache::ClusterCache;
pub use evaluator::Evaluator;
pub use routes::{admin_routes, review_routes};
pub use server::{serve_plain, serve_tls, server_runtime};
pub use state::Webhook;
