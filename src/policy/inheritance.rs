//! How a policy takes the fields that describe the cluster from the policy called `default`.

use super::spec::Policy;

/// The fields that describe the cluster, and so are inherited.
pub const INHERITED_FIELDS: [&str; 6] =
    ["taints", "runtimeClassName", "extraResources", "otherResources", "extraDeviceClasses", "gpusPerNode"];

/// A valid policy as it was written, before inheritance.
#[derive(Clone, Debug)]
pub struct DeclaredPolicy {
    /// The policy, with the built-in value for every field that it leaves out.
    pub policy: Policy,
    /// The fields that the policy leaves out and inherits. The policy called `default` has none.
    pub inherited: Vec<&'static str>,
}

impl DeclaredPolicy {
    /// The policy that is in force while `default` is the cluster's default policy.
    pub fn inherit_from(&self, default: &Policy) -> Policy {
        let own = &self.policy;
        let source = |field| if self.inherited.contains(&field) { default } else { own };
        // Every field is named, so that a new one does not compile until it is inherited or not.
        Policy {
            taints: source("taints").taints.clone(),
            runtime_class_name: source("runtimeClassName").runtime_class_name.clone(),
            extra_resources: source("extraResources").extra_resources.clone(),
            other_resources: source("otherResources").other_resources.clone(),
            extra_device_classes: source("extraDeviceClasses").extra_device_classes.clone(),
            gpus_per_node: source("gpusPerNode").gpus_per_node,
            set_cuda_visible_devices: own.set_cuda_visible_devices,
            allow_unrequested: own.allow_unrequested.clone(),
            allow_driver_libraries: own.allow_driver_libraries.clone(),
            exceptions: own.exceptions.clone(),
            actions: own.actions.clone(),
        }
    }
}
