//! Views of Kubernetes objects, and Kubernetes' own rules for matching and counting.
//!
//! A view has only the fields that rules read, and borrows them from the JSON that holds them.

mod affinity;
mod device_class;
mod env;
mod field_error;
mod item_limit;
mod lenient;
mod named;
pub mod names;
mod pod;
mod pod_status;
pub mod quantity;
mod requests;
mod resource_slice;
mod toleration;
mod webhook_entry;
pub mod webhook_order;
mod workload;

pub use affinity::{NodeSelectorRequirement, NodeSelectorTerm};
pub use device_class::DeviceClassSpec;
pub use env::{EnvEntry, EnvFromSource, KeyReference, Variable};
pub use field_error::{FieldError, field_path};
pub use item_limit::with_item_limit;
pub use lenient::{FieldReader, List, Mapping, Pairs, ReadFields, Text};
pub use named::Named;
pub use pod::{Container, Metadata, Pod, PodResourceClaim, PodSpec, Resources};
pub use quantity::{CountError, spell};
pub use requests::peak_requests;
pub use resource_slice::ResourceSliceSpec;
pub use toleration::{Taint, Toleration};
pub use webhook_entry::WebhookEntry;
pub use workload::WorkloadKind;
