//! Finds the kustomizations that no other includes, and builds them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::kustomization::{KUSTOMIZATION_FILES, Kustomization};
use super::paths::NamedFolder;
use super::program::Workspace;
use crate::manifest::files::read_bytes;

/// Kustomizations by their canonical folders, with all those that they include.
pub struct KustomizationGraph(BTreeMap<PathBuf, Kustomization>);

impl KustomizationGraph {
    /// Reads the kustomizations in these canonical folders, and those that they include.
    pub fn read(mut folders: Vec<PathBuf>, named: &NamedFolder) -> Self {
        let mut all = BTreeMap::new();
        while let Some(folder) = folders.pop() {
            all.entry(folder).or_insert_with_key(|folder| {
                let kustomization = Kustomization::read(folder, named);
                folders.extend(kustomization.includes.iter().cloned());
                kustomization
            });
        }
        Self(all)
    }

    /// All kustomizations.
    pub fn all(&self) -> impl Iterator<Item = &Kustomization> {
        self.0.values()
    }

    /// The folders to build. Those that only include each other are among them, so that kustomize names the circle.
    pub fn roots(&self, included_anywhere: &HashSet<PathBuf>) -> Vec<&Path> {
        let included: BTreeSet<_> = self.all().flat_map(|one| &one.includes).collect();
        let (inner, mut roots): (Vec<_>, Vec<_>) = self.0.keys().partition(|folder| included.contains(folder));
        let mut reached = self.reach(roots.iter().map(|root| root.as_path()));
        roots.retain(|root| !included_anywhere.contains(*root));
        for folder in inner {
            if !reached.contains_key(folder.as_path()) {
                reached.extend(self.reach([folder.as_path()]));
                roots.push(folder);
            }
        }
        roots.into_iter().map(PathBuf::as_path).collect()
    }

    /// The kustomizations in these folders, with all that they include.
    pub fn reach<'a>(&'a self, folders: impl IntoIterator<Item = &'a Path>) -> BTreeMap<&'a Path, &'a Kustomization> {
        let (mut reached, mut folders) = (BTreeMap::new(), Vec::from_iter(folders));
        while let Some(folder) = folders.pop() {
            let kustomization = &self.0[folder];
            if reached.insert(folder, kustomization).is_none() {
                folders.extend(kustomization.includes.iter().map(PathBuf::as_path));
            }
        }
        reached
    }

    /// Builds the kustomization in a folder, from a copy of its files.
    pub fn build(&self, root: &Path, workspace: &Workspace) -> Result<String, String> {
        let write = |path: &Path, bytes: &[u8]| {
            let copy = workspace.copy_of(path);
            copy.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&copy, bytes))
        };
        let build = || {
            let reached = self.reach([root]);
            for file in reached.values().flat_map(|one| one.resources.iter().chain(&one.other_files)) {
                write(file, &read_bytes(file)?)?;
            }
            // These come last, so that no file of the repository takes their place.
            for (folder, kustomization) in reached {
                write(&folder.join(KUSTOMIZATION_FILES[0]), kustomization.rewritten.to_string().as_bytes())?;
                for (name, text) in &kustomization.generated_files {
                    write(&folder.join(name), text.as_bytes())?;
                }
            }
            run_kustomize(&workspace.copy_of(root), workspace)
        };
        build().map_err(|error| workspace.describe(&error, root))
    }
}

fn run_kustomize(folder: &Path, workspace: &Workspace) -> io::Result<String> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        // Flux lets a kustomization use any file of its repository. The rewriting has kept the paths to those.
        let mut command = Command::new(program);
        match workspace.run(command.args([verb, "--load-restrictor=LoadRestrictionsNone"]).arg(folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => return outcome,
        }
    }
    Err(io::Error::other("neither kustomize nor kubectl is on the PATH"))
}
