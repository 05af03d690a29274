//! What is wrong with an object, and where in it.

use std::fmt::{self, Write};

use json_patch::jsonptr::{Pointer, PointerBuf};
use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::text::{clip, printable};

/// An error in one field of an object.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct FieldError {
    /// The JSON pointer of the field.
    pub pointer: String,
    pub cause: String,
}

impl FieldError {
    /// Decodes an object, and names the field at fault if that fails.
    pub fn decode<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Self> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let pointer = PointerBuf::from_tokens(error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Map { key } => Some(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => None,
            }));
            let mut cause = error.inner().to_string();
            if cause.ends_with("expected a string")
                && value.pointer(pointer.as_str()).is_some_and(|found| found.is_boolean() || found.is_number())
            {
                cause.push_str(": put it in quotes");
            }
            Self { pointer: pointer.to_string(), cause }
        })
    }

    /// Decodes a part of an object. An absent part is the default.
    pub fn decode_at<'a, T: Deserialize<'a> + Default>(object: &'a Value, pointer: &str) -> Result<T, Self> {
        object.pointer(pointer).map_or_else(|| Ok(T::default()), Self::decode).map_err(|error| error.under(pointer))
    }

    /// Returns the same error as seen from an outer object, which holds the faulty one at `pointer`.
    pub fn under(mut self, pointer: &str) -> Self {
        self.pointer.insert_str(0, pointer);
        self
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.pointer.is_empty() {
            write!(f, "{}: ", printable(&clip(&field_path(&self.pointer), 256)))?;
        }
        f.write_str(&printable(&clip(&self.cause, 512)))
    }
}

/// Spells a JSON pointer as Kubernetes writes paths, such as `spec.containers[0].env`.
pub fn field_path(pointer: &str) -> String {
    let mut path = String::new();
    for token in Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens) {
        let name = token.decoded();
        let _ = match name.parse::<usize>() {
            Ok(index) => write!(path, "[{index}]"),
            Err(_) => write!(path, "{}{name}", if path.is_empty() { "" } else { "." }),
        };
    }
    path
}
