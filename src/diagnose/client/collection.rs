//! Which objects to list.

use kube::Resource;

use crate::api_server::DRA_VERSIONS;
use crate::gpu::DRA_GROUP;

/// As kubectl's.
const PAGE_SIZE: u32 = 500;

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub struct Collection {
    /// One for each API version that may serve it, the newest first.
    pub paths: Vec<String>,
    pub plural: String,
    /// A cluster without this API simply has none.
    pub is_optional: bool,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub page_size: u32,
}

impl Collection {
    fn new(paths: Vec<String>, plural: &str) -> Self {
        Self { paths, plural: plural.into(), is_optional: false, labels: None, fields: None, page_size: PAGE_SIZE }
    }

    pub fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self::new(vec![K::url_path(&(), namespace)], &K::plural(&()))
    }

    pub fn dra(plural: &str) -> Self {
        let paths = DRA_VERSIONS.iter().map(|version| format!("/apis/{DRA_GROUP}/{version}/{plural}")).collect();
        Self::new(paths, plural).optional()
    }

    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// For large objects.
    pub fn in_small_pages(self) -> Self {
        Self { page_size: PAGE_SIZE / 5, ..self }
    }

    pub fn with_labels(self, selector: String) -> Self {
        Self { labels: Some(selector), ..self }
    }

    pub fn with_fields(self, selector: String) -> Self {
        Self { fields: Some(selector), ..self }
    }
}
