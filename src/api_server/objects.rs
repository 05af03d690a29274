//! Reads the objects that a pod refers to.

use crate::gpu::{DRA_GROUP, LookupKind};
use crate::k8s::names;

/// The versions of the DRA API, newest first. Kubernetes 1.34, 1.33 and 1.32 brought them.
pub const DRA_VERSIONS: [&str; 3] = ["v1", "v1beta2", "v1beta1"];

/// Reads a claim, a claim's template, a ConfigMap or a Secret, in the newest version that is served. `get` fetches one
/// URL path.
pub async fn get_object<T, Fetched: Future<Output = kube::Result<T>>>(
    namespace: &str,
    kind: LookupKind,
    name: &str,
    get: impl Fn(String) -> Fetched,
) -> kube::Result<Option<T>> {
    // Pods reach us before validation, and both names become parts of a URL.
    if !names::is_object_name(namespace) || !names::is_object_name(name) {
        return Ok(None);
    }
    let roots = match kind {
        LookupKind::ResourceClaim | LookupKind::ResourceClaimTemplate => {
            DRA_VERSIONS.map(|version| format!("/apis/{DRA_GROUP}/{version}")).to_vec()
        }
        _ => vec!["/api/v1".into()],
    };
    let plural = <&str>::from(kind).to_lowercase() + "s";
    for root in roots {
        match get(format!("{root}/namespaces/{namespace}/{plural}/{name}")).await {
            Ok(object) => return Ok(Some(object)),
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

/// The request that reads a URL path.
pub fn get_request(path: &str) -> kube::Result<http::Request<Vec<u8>>> {
    http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)
}
