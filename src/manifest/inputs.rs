//! Turns the paths that the user gave into texts: those of files, and the output of kustomizations and charts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::diagnostic::{Diagnostics, FileDiagnostic};
use super::files::read_text;
use super::folders::{ExcludedPaths, files_in};
use super::render::{NamedFolder, RenderOptions, Renderables, Rendering, SourceFiles, starts_rendering};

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
        for path in paths {
            let outcome = if path == "-" {
                inputs.add_standard_input(options.stdin_source)
            } else if path.is_dir() {
                inputs.add_folder(path, options)
            } else if options.excluded.contains(Path::new("."), path) {
                Ok(())
            } else if starts_rendering(path) && path.is_file() {
                inputs.add_files(path.parent().unwrap_or(path), vec![path.clone()], options)
            } else {
                read_file(path, TextOrigin::Named).map(|text| inputs.texts.push(text))
            };
            inputs.diagnostics.errors.extend(outcome.err());
        }
        inputs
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

    fn add_folder(&mut self, folder: &Path, options: &InputOptions) -> Result<(), FileDiagnostic> {
        let mut files = Vec::new();
        for found in files_in(folder, options.excluded) {
            match found {
                Ok(file) => files.push(file),
                Err(error) => self.diagnostics.errors.push(error),
            }
        }
        if files.is_empty() {
            let message = "it has no YAML or JSON file that is not hidden, ignored by Git, or excluded";
            self.diagnostics.notes.push(FileDiagnostic::new(&folder.to_string_lossy(), None, message));
        }
        self.add_files(folder, files, options)
    }

    fn add_files(
        &mut self,
        folder: &Path,
        mut files: Vec<PathBuf>,
        options: &InputOptions,
    ) -> Result<(), FileDiagnostic> {
        let named = NamedFolder::new(folder).map_err(|error| unreadable(folder, error))?;
        let renderables = Renderables::take_from(&mut files, named);
        // Files without these words are dropped at once, since a repository may hold a lot of JSON data.
        let may_hold_objects = |read: &Result<InputText, _>| {
            read.as_ref().map_or(true, |file| file.text.contains("apiVersion") || file.text.contains("containers"))
        };
        let read = files.into_par_iter().map(|file| read_file(&file, TextOrigin::Found)).filter(may_hold_objects);
        for read in read.collect::<Vec<_>>() {
            match read {
                Ok(text) => self.texts.push(text),
                Err(error) => self.diagnostics.errors.push(error),
            }
        }
        for Rendering { name, text, sources } in renderables.render(&options.render, &mut self.diagnostics) {
            self.texts.push(InputText { name, text, origin: TextOrigin::Rendered, sources: Some(Box::new(sources)) });
        }
        Ok(())
    }
}

fn read_file(path: &Path, origin: TextOrigin) -> Result<InputText, FileDiagnostic> {
    Ok(InputText { name: path.to_string_lossy().into_owned(), text: read_text(path)?, origin, sources: None })
}

fn unreadable(path: &Path, error: std::io::Error) -> FileDiagnostic {
    FileDiagnostic::new(&path.to_string_lossy(), None, error)
}
