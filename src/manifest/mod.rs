//! Reading YAML and JSON as kubectl does, and finding the pod specs and facts in it.

mod documents;
mod facts;
mod lines;
mod object;
mod pod_specs;
mod scalar;
mod source;
mod tree;

use std::fmt;
use std::path::Path;

use serde::Serialize;

pub use facts::InputFacts;
pub use object::{File, Object};
pub use pod_specs::{Site, gpu_request_outside, sites};
pub use source::{decode, read_all};

use crate::policy::{self, Policy};
use crate::text::printable;

/// Something to say about a place in a file.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
pub struct Remark {
    pub file: String,
    pub line: Option<u32>,
    pub message: String,
}

impl Remark {
    pub fn new(file: &str, line: Option<u32>, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line, message: message.to_string() }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", printable(&self.file), printable(&self.message))
    }
}

/// Reads the one GpuPolicy in a file. Other objects, such as its namespace, may stand beside it.
pub fn read_policy(path: &Path) -> Result<Policy, Remark> {
    let file = source::read(path)?;
    let objects: Vec<_> = file.objects().collect::<Result<_, _>>()?;
    let mut policies = objects.iter().filter(|object| object.kind == policy::KIND);
    match (policies.next().or(objects.first()), policies.next()) {
        (Some(object), None) if object.kind == policy::KIND => object.as_policy(),
        (Some(other), None) => {
            Err(other.remark("/kind", format!("expected a {}, found a {}", policy::KIND, other.kind)))
        }
        (None, _) => Err(Remark::new(&file.name, None, format!("expected a {}, found nothing", policy::KIND))),
        (_, Some(second)) => {
            Err(second.remark("", "a second GpuPolicy: a namespace has exactly one, so give a file with one"))
        }
    }
}

/// YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX })
}
