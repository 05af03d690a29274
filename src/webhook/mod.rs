//! The admission webhook: wire types, handlers, server and metrics.

mod admit;
mod body;
mod cache;
mod connections;
mod denials;
mod drain;
mod endpoint;
mod evaluator;
pub mod http_response;
mod listen;
mod log;
mod metrics;
mod pass;
mod progress;
mod request;
mod response;
mod reviewed_object;
mod routes;
mod scrape;
mod server;
mod state;

pub use cache::ClusterCache;
pub use evaluator::Evaluator;
pub use listen::{ListenAddress, raise_file_limit};
pub use routes::{admin_routes, respond_on_tls_port, review_routes};
pub use scrape::{Sampled, metrics_response};
pub use server::{Routes, serve_port, server_runtime};
pub use state::Webhook;
