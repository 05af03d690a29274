//! Reads the objects that a pod refers to.

use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::Value;

use crate::gpu::{DRA_GROUP, LookupKind};
use crate::k8s::names;

/// The versions of the DRA API, newest first. Kubernetes 1.34, 1.33 and 1.32 brought them.
pub const DRA_VERSIONS: [&str; 3] = ["v1", "v1beta2", "v1beta1"];

/// Reads a claim, a claim's template, a ConfigMap or a Secret, in the newest version that is served.
pub async fn get_object(client: &Client, namespace: &str, kind: LookupKind, name: &str) -> kube::Result<Option<Value>> {
    let (group, versions) = match kind {
        LookupKind::ResourceClaim | LookupKind::ResourceClaimTemplate => (DRA_GROUP, &DRA_VERSIONS[..]),
        _ => ("", &["v1"][..]),
    };
    for version in versions.iter().filter(|_| names::is_object_name(namespace)) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind.into()));
        match Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource).get(name).await {
            Ok(object) => return Ok(Some(object.data)),
            // A 404 that names no object is about the API version.
            Err(kube::Error::Api(status)) if status.code == 404 => {
                if status.details.is_some_and(|details| !details.name.is_empty()) {
                    break;
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
