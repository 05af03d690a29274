//! Finds the YAML and JSON files in a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{DirEntry, WalkBuilder};
use parking_lot::Mutex;

use super::diagnostic::FileDiagnostic;

/// The patterns of `--exclude`, which are written as in `.gitignore`.
#[derive(Clone)]
pub struct ExcludedPaths(Gitignore);

impl Default for ExcludedPaths {
    fn default() -> Self {
        Self(Gitignore::empty())
    }
}

impl ExcludedPaths {
    /// Compiles the patterns.
    pub fn new(patterns: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            builder.add_line(None, pattern.trim_start_matches("./"))?;
        }
        builder.build().map(Self)
    }

    /// Whether a path, or a folder above it, is excluded. A pattern may start at the current folder, or at `named`,
    /// which is the folder that the user gave.
    pub fn contains(&self, named: &Path, path: &Path) -> bool {
        let matches = |relative: &Path| {
            relative.is_relative() && self.0.matched_path_or_any_parents(relative, path.is_dir()).is_ignore()
        };
        !self.0.is_empty() && (matches(path) || path.strip_prefix(named).is_ok_and(matches))
    }
}

/// The top folder of the Git repository that holds a canonical path.
pub fn repository_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// Lists a folder's files in the order of their names, less those that are hidden, ignored by Git, or excluded.
pub fn files_in(folder: &Path, excluded: &ExcludedPaths) -> Vec<Result<PathBuf, FileDiagnostic>> {
    // Outside a repository nothing says where the search for more `.gitignore` files above should end.
    let is_in_repository = folder.canonicalize().is_ok_and(|folder| repository_root(&folder).is_some());
    let mut walk = WalkBuilder::new(folder);
    walk.ignore(false).git_global(false).require_git(is_in_repository).parents(is_in_repository);
    // Each folder is entered once, because a few links can make millions of paths to it.
    let (named, patterns, entered) = (folder.to_owned(), excluded.clone(), Mutex::new(HashSet::new()));
    walk.follow_links(true).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        !patterns.contains(&named, entry.path())
            && (!is_folder || entry.path().canonicalize().is_ok_and(|real| entered.lock().insert(real)))
    });
    let is_file = |entry: &DirEntry| entry.file_type().is_some_and(|kind| kind.is_file());
    let found = walk.build().filter_map(|entry| match entry {
        Ok(entry) => (is_file(&entry) && has_manifest_name(entry.path())).then(|| Ok(entry.into_path())),
        Err(error) => {
            let (path, cause) = (path_of(&error)?, error.io_error()?);
            let is_hidden = path != folder && path.file_name()?.as_encoded_bytes().starts_with(b".");
            let matters = (path.is_dir() || has_manifest_name(path)) && !is_hidden && !excluded.contains(folder, path);
            matters.then(|| Err(FileDiagnostic::new(&path.to_string_lossy(), None, cause)))
        }
    });
    found.collect()
}

fn has_manifest_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)) || path.ends_with("Kustomization")
}

/// The path that could not be read. A loop of links has none, and hides no file.
fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}
