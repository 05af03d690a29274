//! Reads a cluster with the user's own kubeconfig.

mod cluster_reader;
mod collection;
mod discovery;
mod error;
mod kubeconfig;
mod pages;

pub use cluster_reader::{ClusterIdentity, ClusterReader};
pub use collection::Collection;
pub use error::{ReadError, UnlessForbidden};
pub use kubeconfig::ConnectionOptions;
pub use pages::Page;
