//! Which objects to list.

use kube::Resource;

use crate::api_server::DRA_VERSIONS;
use crate::gpu::DRA_GROUP;
use crate::k8s::WorkloadKind;

/// The most objects in a page, which is the same as kubectl's.
const PAGE_SIZE: u32 = 500;

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub struct Collection {
    /// One URL path for each API version that may serve the kind, the newest first.
    pub paths: Vec<String>,
    pub plural: String,
    /// Whether a cluster without this API simply has no such objects.
    pub is_optional: bool,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub page_size: u32,
    pub is_metadata_only: bool,
}

impl Collection {
    fn new(paths: Vec<String>, plural: &str) -> Self {
        Self {
            paths,
            plural: plural.into(),
            is_optional: false,
            labels: None,
            fields: None,
            page_size: PAGE_SIZE,
            is_metadata_only: false,
        }
    }

    /// The objects of a kind. Without a namespace, they are those of all namespaces.
    pub fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self::new(vec![K::url_path(&(), namespace)], &K::plural(&()))
    }

    /// The objects of a kind that is known only by its names, such as a custom resource.
    pub fn at(api_version: &str, plural: &str, namespace: Option<&str>) -> Self {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let scope = namespace.map_or_default(|name| format!("namespaces/{name}/"));
        Self::new(vec![format!("/{root}/{api_version}/{scope}{plural}")], plural)
    }

    /// The objects of a built-in kind that holds a pod.
    pub fn of_workloads(kind: WorkloadKind, namespace: Option<&str>) -> Self {
        Self::at(&kind.api_version(), &kind.plural(), namespace)
    }

    /// Lists only the metadata of each object.
    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// The objects of a DRA kind, in whichever API version the cluster serves.
    pub fn dra(plural: &str) -> Self {
        let paths = DRA_VERSIONS.iter().map(|version| format!("/apis/{DRA_GROUP}/{version}/{plural}")).collect();
        Self::new(paths, plural).optional()
    }

    /// Makes an API that the cluster lacks count as an empty list.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Lists fewer objects in each page, for a kind whose objects are large.
    pub fn in_small_pages(self) -> Self {
        Self { page_size: PAGE_SIZE / 5, ..self }
    }

    /// Keeps only the objects that match a label selector.
    pub fn with_labels(self, selector: String) -> Self {
        Self { labels: Some(selector), ..self }
    }

    /// Keeps only the objects that match a field selector.
    pub fn with_fields(self, selector: String) -> Self {
        Self { fields: Some(selector), ..self }
    }
}
