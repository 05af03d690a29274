//! Turns the paths that the user gave into texts: those of files, and the output of kustomizations and charts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::diagnostic::{Diagnostics, FileDiagnostic};
use super::files::read_text;
use super::folders::{ExcludedPaths, files_in};
use super::render::{NamedFolder, RenderOptions, Renderables, RenderedParts, Rendering, SourceFiles, starts_rendering};

/// How to find and read the input.
pub struct InputOptions<'a> {
    pub excluded: &'a ExcludedPaths,
    /// The file, or the folder of the chart or kustomization, from which standard input was made.
    pub stdin_source: Option<&'a Path>,
    pub render: RenderOptions<'a>,
}

/// How a text came to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextOrigin {
    /// The user named the file, or piped the text in.
    Named,
    /// The file was found in a folder, and may be no manifest at all.
    Found,
    Rendered,
}

/// The text of a file, or the output of a renderer.
pub struct InputText {
    pub name: String,
    pub text: String,
    pub origin: TextOrigin,
    /// The files that the text was made from, if it is not a file's own.
    pub sources: Option<Box<SourceFiles>>,
}

/// All texts, with what was found out about those that could not be had.
#[derive(Default)]
pub struct Inputs {
    pub texts: Vec<InputText>,
    pub diagnostics: Diagnostics,
}

impl InputText {
    /// The name of the kustomization or chart whose output this is.
    pub fn rendering(&self) -> Option<&str> {
        (self.origin == TextOrigin::Rendered).then_some(&self.name)
    }
}

impl Inputs {
    /// Reads files, folders and `-`, in the order given. A folder's plain files come before what is rendered in it.
    pub fn read(paths: &[PathBuf], options: &InputOptions) -> Self {
        let mut inputs = Self::default();
        let listed: Vec<_> = paths.iter().map(|path| inputs.list_files(path, options.excluded)).collect();
        // All paths are looked at before any is read, since one may be a base or a patch of another.
        let mut parts = RenderedParts::of_charts_among(listed.iter().flatten());
        let find_renderables = |(path, files): (&PathBuf, &Vec<PathBuf>)| {
            let folder = if path.is_dir() { path } else { path.parent()? };
            let named =
                files.iter().any(|file| starts_rendering(file) && file.is_file()).then(|| NamedFolder::new(folder))?;
            let named = named.map_err(|error| inputs.diagnostics.errors.push(unreadable(folder, error))).ok()?;
            Some(Renderables::find(files, named, &mut parts))
        };
        let renderables: Vec<_> = paths.iter().zip(&listed).map(find_renderables).collect();

        for ((path, mut files), renderables) in paths.iter().zip(listed).zip(renderables) {
            if path == "-" {
                let outcome = inputs.add_standard_input(options.stdin_source);
                inputs.diagnostics.errors.extend(outcome.err());
                continue;
            }
            files.retain(|file| !file.is_file() || !(starts_rendering(file) || parts.contains(file)));
            inputs.add_files(files, if path.is_dir() { TextOrigin::Found } else { TextOrigin::Named });
            let renderings = renderables.map(|found| found.render(&parts, &options.render, &mut inputs.diagnostics));
            for Rendering { name, text, sources } in renderings.into_iter().flatten() {
                inputs.texts.push(InputText {
                    name,
                    text,
                    origin: TextOrigin::Rendered,
                    sources: Some(Box::new(sources)),
                });
            }
        }
        inputs
    }

    /// The files that one path stands for.
    fn list_files(&mut self, path: &Path, excluded: &ExcludedPaths) -> Vec<PathBuf> {
        let mut files = Vec::new();
        if path == "-" || !path.is_dir() {
            files.extend((path != "-" && !excluded.contains(Path::new("."), path)).then(|| path.to_owned()));
            return files;
        }
        for found in files_in(path, excluded) {
            match found {
                Ok(file) => files.push(file),
                Err(error) => self.diagnostics.errors.push(error),
            }
        }
        if files.is_empty() {
            let message = "it has no YAML or JSON file that is not hidden, ignored by Git, or excluded";
            self.diagnostics.notes.push(FileDiagnostic::new(&path.to_string_lossy(), None, message));
        }
        files
    }

    fn add_standard_input(&mut self, source: Option<&Path>) -> Result<(), FileDiagnostic> {
        let (folder, file) = match source {
            Some(file) if !file.is_dir() => (file.parent().unwrap_or(file), Some(file)),
            _ => (source.unwrap_or(Path::new("")), None),
        };
        let real = |path: &Path| Path::new(".").join(path).canonicalize().map_err(|error| unreadable(path, error));
        let named = Arc::new(NamedFolder::new(folder).map_err(|error| unreadable(folder, error))?);
        let folder = real(folder)?;
        let fallback = match file {
            Some(file) => Some(real(file)?),
            None => source.and_then(|_| {
                folder.read_dir().ok()?.flatten().map(|entry| entry.path()).find(|file| starts_rendering(file))
            }),
        };
        let sources = Some(Box::new(SourceFiles::new(named, folder, fallback)));
        self.texts.push(InputText { sources, ..read_file(Path::new("-"), TextOrigin::Named)? });
        Ok(())
    }

    fn add_files(&mut self, files: Vec<PathBuf>, origin: TextOrigin) {
        // A folder's files without these words are dropped at once, since a repository may hold a lot of JSON data.
        let may_hold_objects = |file: &InputText| {
            origin == TextOrigin::Named || file.text.contains("apiVersion") || file.text.contains("containers")
        };
        let read = files.into_par_iter().map(|file| read_file(&file, origin));
        for read in read.filter(|read| read.as_ref().map_or(true, may_hold_objects)).collect::<Vec<_>>() {
            match read {
                Ok(text) => self.texts.push(text),
                Err(error) => self.diagnostics.errors.push(error),
            }
        }
    }
}

fn read_file(path: &Path, origin: TextOrigin) -> Result<InputText, FileDiagnostic> {
    Ok(InputText { name: path.to_string_lossy().into_owned(), text: read_text(path)?, origin, sources: None })
}

fn unreadable(path: &Path, error: std::io::Error) -> FileDiagnostic {
    FileDiagnostic::new(&path.to_string_lossy(), None, error)
}
