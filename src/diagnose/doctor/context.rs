//! What all of `doctor`'s checks look at.

use std::collections::HashSet;

use crate::diagnose::snapshot::ClusterSnapshot;
use crate::gpu::Node;
use crate::policy::Policy;

/// The cluster that `doctor` examines, with the policies that are in use.
pub struct DoctorContext<'a> {
    pub snapshot: &'a ClusterSnapshot,
    /// The policies that some namespace has, by name. The first is the one that nodes are read with.
    pub policies: Vec<(&'a str, &'a Policy)>,
    pub gpu_nodes: Vec<&'a Node>,
    /// The one namespace that was asked about, if any.
    pub namespace: Option<&'a str>,
}

impl<'a> DoctorContext<'a> {
    /// Collects the policies that apply to one namespace, or to any.
    pub fn new(snapshot: &'a ClusterSnapshot, namespace: Option<&'a str>) -> Self {
        let first = snapshot.selected_namespace_info(namespace);
        let mut policies = vec![(first.policy_name.as_str(), &*first.policy)];
        let mut names = HashSet::from([policies[0].0]);
        for (_, namespace_info) in
            snapshot.namespace_infos().filter(|(_, namespace_info)| namespace_info.policy_unavailable.is_none())
        {
            if names.insert(namespace_info.policy_name.as_str()) {
                policies.push((&namespace_info.policy_name, &namespace_info.policy));
            }
        }
        let gpu_nodes = snapshot.all_nodes().filter(|node| policies.iter().any(|(_, policy)| node.is_gpu_node(policy)));
        Self { snapshot, gpu_nodes: gpu_nodes.collect(), policies, namespace }
    }

    /// The policy that nodes are read with.
    pub fn policy(&self) -> &'a Policy {
        self.policies[0].1
    }

    /// The command that suggests a policy for the namespace that was asked about.
    pub fn suggest_command(&self) -> String {
        let namespace = self.namespace.map(|name| format!(" -n {name}"));
        format!("gpuveil doctor --suggest{}", namespace.unwrap_or_default())
    }

    /// The names of the GPU nodes that meet a condition.
    pub fn gpu_node_names(&self, is_meant: impl Fn(&'a Node) -> bool) -> Vec<&'a str> {
        self.gpu_nodes.iter().filter(|node| is_meant(node)).map(|node| node.name()).collect()
    }
}
