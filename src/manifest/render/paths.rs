//! Relates the real paths of files to the folder that the user named.

use std::io;
use std::path::{Component, Path, PathBuf};

use crate::manifest::folders::repository_root;

/// A folder that the user gave to `check`.
pub struct NamedFolder {
    /// The folder as the user wrote it.
    pub path: PathBuf,
    canonical: PathBuf,
    /// The folder's Git repository, or else the folder itself.
    repository: PathBuf,
}

impl NamedFolder {
    /// Resolves a folder.
    pub fn new(path: &Path) -> io::Result<Self> {
        let canonical = Path::new(".").join(path).canonicalize()?;
        let repository = repository_root(&canonical).unwrap_or(&canonical).to_owned();
        Ok(Self { path: path.to_owned(), canonical, repository })
    }

    /// Whether a canonical path lies in the same repository as this folder.
    pub fn shares_repository_with(&self, path: &Path) -> bool {
        path.starts_with(&self.repository)
    }

    /// The name of a canonical path in reports.
    pub fn name_of(&self, path: &Path) -> String {
        let name = match (path.strip_prefix(&self.canonical), Path::new(".").canonicalize()) {
            (Ok(inside), _) => self.path.join(inside),
            (Err(_), Ok(current)) if self.path.is_relative() => relative_path(&current, path),
            (Err(_), _) => path.to_owned(),
        };
        name.to_string_lossy().into_owned()
    }
}

/// The way from one canonical path to another.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}
