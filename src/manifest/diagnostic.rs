//! Notes and errors about a place in a file.

use std::fmt;

use serde::Serialize;

use crate::text::printable;

/// Something to say about a place in a file.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
pub struct FileDiagnostic {
    pub file: String,
    pub line: Option<u32>,
    pub message: String,
}

impl FileDiagnostic {
    /// Creates a diagnostic for a file, and for one of its lines if that is known.
    pub fn new(file: &str, line: Option<u32>, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line, message: message.to_string() }
    }
}

impl fmt::Display for FileDiagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", printable(&self.file), printable(&self.message))
    }
}
