//! What Kubernetes objects mean for GPUs.

pub mod annotations;
pub mod catalog;
mod claim;
mod classified_container;
mod classified_pod;
mod env_sources;
mod facts;
pub mod fraction;
mod host_paths;
mod input;
mod keys;
mod node;
mod node_index;
mod passing_taints;
pub mod placement;
mod runtime_class;
pub mod selection;
pub mod variables;
pub mod whole_node;

pub use annotations::{CDI_DEVICES, FRACTION_ASSIGNMENT, KOORDINATOR_ASSIGNMENT, Recipients, guarded_annotations};
pub use catalog::{
    ALL_GPU_DEVICE_CLASSES, DEVICE_CLASS_PREFIX, KATA_GPU, ResourceKind, WHOLE_GPUS, class_vendor, is_extended,
    is_gpu_resource, resource_kind,
};
pub use claim::Claim;
pub use classified_container::{ClassifiedContainer, ContainerRole, Holding, RequestError, names_koordinator};
pub use classified_pod::ClassifiedPod;
pub use env_sources::{binder_references, env_from_objects, whole_sources};
pub use facts::{Answer, Answers, DRA_GROUP, Facts, Lookup, LookupKind};
pub use host_paths::clean_path;
pub use input::{Creator, Input, Operation, Scope};
pub use keys::{GUARDED_KEYS, ObjectKeys, RequestedDevices};
pub use node::Node;
pub use node_index::NodeIndex;
pub use passing_taints::is_passing_taint;
pub use placement::Shortage;
pub use runtime_class::{RuntimeClasses, is_nvidia_handler};
pub use variables::{EnvEdits, VariableEdit};
