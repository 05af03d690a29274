//! The GpuPolicies and Namespaces of `plan -f`, and the cluster as it would be with them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value;

use crate::diagnose::client::{ClusterReader, Collection, ReadError, UnlessForbidden};
use crate::diagnose::registration::NamespaceLabels;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::policy::{DEFAULT_POLICY, DeclaredPolicy};
use crate::text::Quoted;

/// The annotation in which `kubectl apply` keeps what it applied last.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The objects to lay over those of the cluster, by name.
#[derive(Default)]
pub struct Overlay {
    /// Each policy, with its object as it was written.
    pub policies: BTreeMap<String, (DeclaredPolicy, Value)>,
    pub namespaces: BTreeMap<String, NamespaceLabels>,
}

impl Overlay {
    /// The snapshot as it would be after `kubectl apply` of these objects.
    pub async fn apply(&self, reader: &ClusterReader, today: &ClusterSnapshot) -> Result<ClusterSnapshot, ReadError> {
        let mut policies = today.policies.clone().unwrap_or_default();
        for (name, (policy, _)) in &self.policies {
            policies.insert(name, Ok(policy.clone()));
        }
        let mut namespaces = BTreeMap::new();
        for (name, namespace_info) in today.namespace_infos() {
            let mut labels = namespace_info.labels.clone();
            if let Some(written) = self.namespaces.get(name) {
                let stored = reader.get(&Collection::of::<Namespace>(None), name).await.unless_forbidden()?;
                let applied = applied_labels(&stored.flatten().unwrap_or_default());
                labels.retain(|key, _| key == "kubernetes.io/metadata.name" || !applied.contains(key));
                labels.extend(written.clone());
            }
            namespaces.insert(name.clone(), labels);
        }
        Ok(today.with_settings(policies, namespaces))
    }

    /// Says which objects have no bearing on the plan, so that an empty one does not pass for their approval.
    pub fn unused(&self, proposed: &ClusterSnapshot) -> Vec<String> {
        let is_used = |name: &&String| {
            *name == DEFAULT_POLICY || proposed.namespace_infos().any(|(_, info)| info.policy_name == **name)
        };
        let policies = self.policies.keys().filter(|name| !is_used(name));
        let is_planned = |name: &&String| proposed.namespaces.as_ref().is_some_and(|all| all.contains_key(*name));
        let namespaces = self.namespaces.keys().filter(|name| !is_planned(name));
        policies
            .map(|name| format!("No namespace of this plan names the GpuPolicy {}.", Quoted(name)))
            .chain(namespaces.map(|name| format!("The Namespace {} is new, or is outside this plan.", Quoted(name))))
            .collect()
    }
}

/// The keys of the labels that an earlier apply has set. The next one removes those that it leaves out, and no others.
fn applied_labels(namespace: &Value) -> Vec<String> {
    let keys = |labels: &Value| Vec::from_iter(labels.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
    let metadata = &namespace["metadata"];
    let last: Value =
        serde_json::from_str(metadata["annotations"][LAST_APPLIED].as_str().unwrap_or("")).unwrap_or_default();
    let managers = metadata["managedFields"].as_array().into_iter().flatten();
    let on_server = managers
        .filter(|manager| manager["operation"] == "Apply")
        .flat_map(|manager| keys(&manager["fieldsV1"]["f:metadata"]["f:labels"]))
        .filter_map(|field| Some(field.strip_prefix("f:")?.to_owned()));
    on_server.chain(keys(&last["metadata"]["labels"])).collect()
}
