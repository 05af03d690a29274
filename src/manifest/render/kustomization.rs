//! Reads a kustomization, and rewrites it so that kustomize fetches nothing and runs nothing.
//!
//! kustomize has no offline mode: it downloads any path that is a URL, in any field. So it never sees a repository's
//! own kustomization. It gets one in which every field is known, and every path names a local file.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::paths::{NamedFolder, relative_path};
use crate::manifest::documents;
use crate::manifest::files::read_text;
use crate::text::{Quoted, clip};

/// The names that a kustomization's file may have.
pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// These fields name no file.
const PLAIN_FIELDS: &str = "apiVersion kind metadata namePrefix nameSuffix namespace commonLabels labels \
    commonAnnotations images imageTags replicas vars sortOptions generatorOptions";

/// These plugins are part of kustomize, and name files only in the fields that `localize_entry` knows.
const BUILT_IN_PLUGINS: &str = "AnnotationsTransformer ConfigMapGenerator HashTransformer ImageTagTransformer \
    LabelTransformer NamespaceTransformer PatchJson6902Transformer PatchStrategicMergeTransformer PatchTransformer \
    PrefixSuffixTransformer PrefixTransformer ReplacementTransformer ReplicaCountTransformer SecretGenerator \
    SuffixTransformer ValueAddTransformer";

/// One kustomization. All its paths are canonical.
#[derive(Default)]
pub struct Kustomization {
    pub file: PathBuf,
    /// Whether the kustomization only works inside another.
    pub is_component: bool,
    /// What kustomize gets in the place of the file.
    pub rewritten: Value,
    /// The files that the rewritten kustomization has in the place of inline text, by name.
    pub generated_files: Vec<(String, String)>,
    /// The folders of the kustomizations that this one includes.
    pub includes: Vec<PathBuf>,
    /// The files of objects.
    pub resources: Vec<PathBuf>,
    /// The other files, such as patches.
    pub other_files: Vec<PathBuf>,
    /// The patches among those.
    pub patches: Vec<PathBuf>,
    /// The sources of more objects that the rewritten kustomization lacks, in words.
    pub left_out: Vec<String>,
    /// Why the kustomization cannot be built.
    pub refusal: Option<String>,
}

/// The file of the kustomization in a folder, if it has one.
pub fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATION_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

impl Kustomization {
    /// Reads the kustomization in a canonical folder.
    pub fn read(folder: &Path, named: &NamedFolder) -> Self {
        let file = kustomization_in(folder).unwrap_or_default();
        let parsed = read_text(&file).ok().and_then(|text| documents::parse(&text).ok());
        let mut rewriter = KustomizationRewriter { folder, named, result: Self { file, ..Self::default() } };
        match parsed.and_then(|trees| trees.into_iter().next()).map(|tree| tree.value) {
            Some(Value::Object(mut fields)) => {
                rewriter.result.is_component = fields.get("kind").is_some_and(|kind| kind == "Component");
                fields.retain(|name, value| {
                    let files_before = rewriter.result.other_files.len();
                    let stays = rewriter.rewrite_field(name, value);
                    if name.starts_with("patches") {
                        rewriter.result.patches.extend_from_slice(&rewriter.result.other_files[files_before..]);
                    }
                    stays
                });
                // With this, each object in the output names the file that it came from.
                fields.insert("buildMetadata".into(), json!(["originAnnotations"]));
                rewriter.result.rewritten = fields.into();
            }
            _ => rewriter.refuse("it cannot be read as a kustomization".into()),
        }
        rewriter.result
    }
}

struct KustomizationRewriter<'a> {
    folder: &'a Path,
    named: &'a NamedFolder,
    result: Kustomization,
}

impl KustomizationRewriter<'_> {
    /// Rewrites one field, and returns whether it stays. Like kustomize, it ignores the case of names.
    fn rewrite_field(&mut self, name: &str, value: &mut Value) -> bool {
        match name.to_ascii_lowercase().as_str() {
            "resources" | "bases" => {
                if let Some(entries) = value.as_array_mut() {
                    entries.retain_mut(|entry| self.localize_resource(entry));
                } else {
                    items(value).for_each(|entry| self.localize_file(entry));
                }
            }
            "components" | "crds" | "configurations" => items(value).for_each(|entry| self.localize_file(entry)),
            "patchesstrategicmerge" => items(value).for_each(|entry| self.localize_patch(entry)),
            "patches" | "patchesjson6902" | "replacements" | "configmapgenerator" | "secretgenerator" | "openapi" => {
                items(value).for_each(|entry| self.localize_entry(entry))
            }
            field @ ("generators" | "transformers") => {
                *value = items(value).flat_map(|entry| self.localize_plugins(entry, field == "generators")).collect()
            }
            "helmcharts" | "helmchartinflationgenerator" => {
                let names = items(value).map(|chart| chart["name"].as_str().or(chart["chartName"].as_str()));
                self.result.left_out.extend(names.map(|name| format!("the chart {}", Quoted(name.unwrap_or("")))));
                return false;
            }
            "helmglobals" | "validators" | "buildmetadata" => return false,
            _ if PLAIN_FIELDS.split(' ').any(|plain| plain.eq_ignore_ascii_case(name)) => {}
            _ => self.refuse(format!("it has the unknown field {}", Quoted(name))),
        }
        true
    }

    /// Rewrites an item of `resources`, and returns whether it stays.
    fn localize_resource(&mut self, entry: &mut Value) -> bool {
        let reference = entry.as_str().unwrap_or_default();
        if is_remote(reference) && !self.folder.join(reference).exists() {
            self.result.left_out.push(without_credentials(reference));
            return false;
        }
        let files_before = self.result.other_files.len();
        self.localize_file(entry);
        self.result.resources.extend(self.result.other_files.drain(files_before..));
        true
    }

    /// Rewrites the paths in a patch, a generator, a replacement or a plugin's configuration.
    fn localize_entry(&mut self, entry: &mut Value) {
        let Some(fields) = entry.as_object_mut() else { return self.localize_patch(entry) };
        for (name, value) in fields {
            match name.to_ascii_lowercase().as_str() {
                "path" | "env" | "envs" | "targetfilepath" => items(value).for_each(|path| self.localize_file(path)),
                "paths" => items(value).for_each(|patch| self.localize_patch(patch)),
                "files" => items(value).for_each(|source| self.localize_keyed_file(source)),
                "replacements" => items(value).for_each(|replacement| self.localize_entry(replacement)),
                // kustomize would take `pathſ` for `paths`, and could take `<<` for a merge.
                _ if !name.chars().all(|c| c.is_ascii_alphanumeric()) => {
                    self.refuse(format!("it has the unknown field {}", Quoted(name)))
                }
                _ => {}
            }
        }
    }

    /// Rewrites a generator's `path` or `key=path`.
    fn localize_keyed_file(&mut self, source: &mut Value) {
        let text = source.as_str().unwrap_or_default();
        let (key, path) = text.split_once('=').unwrap_or((text.rsplit('/').next().unwrap_or(text), text));
        *source = format!("{key}={}", self.local_path(path).unwrap_or_default()).into();
    }

    /// Rewrites an entry that is a path or an inline patch. kustomize takes inline text for a path if it cannot parse
    /// it, so the text moves to a file.
    fn localize_patch(&mut self, entry: &mut Value) {
        match entry.as_str() {
            Some(text) if is_inline(text) => *entry = self.generate_file(text.to_owned()),
            _ => self.localize_file(entry),
        }
    }

    /// Returns the files that take the place of an item of `generators` or `transformers`.
    fn localize_plugins(&mut self, entry: &Value, is_generator: bool) -> Vec<Value> {
        let entry = entry.as_str().unwrap_or_default();
        let text = if is_inline(entry) {
            Some(entry.to_owned())
        } else {
            self.local_path(entry).and_then(|path| read_text(&self.folder.join(path)).ok())
        };
        let Some(trees) = text.and_then(|text| documents::parse(&text).ok()) else {
            self.refuse(format!("{} is no file that configures a plugin", Quoted(entry)));
            return Vec::new();
        };
        let mut files = Vec::new();
        for mut plugin in trees.into_iter().map(|tree| tree.value) {
            let kind = plugin["kind"].as_str().unwrap_or_default();
            if plugin["apiVersion"] == "builtin" && BUILT_IN_PLUGINS.split(' ').any(|known| known == kind) {
                self.localize_entry(&mut plugin);
                files.push(self.generate_file(plugin.to_string()));
            } else if is_generator {
                self.result.left_out.push(format!("the plugin {}", Quoted(kind)));
            } else {
                self.refuse(format!("it needs the plugin {}, and no plugin is run", Quoted(kind)));
            }
        }
        files
    }

    fn localize_file(&mut self, entry: &mut Value) {
        if !entry.is_null() && entry != "" {
            *entry = self.local_path(entry.as_str().unwrap_or_default()).into();
        }
    }

    /// Records a file or a kustomization's folder, and spells its path so that it cannot be taken for a URL.
    fn local_path(&mut self, reference: &str) -> Option<String> {
        let shown = Quoted(reference);
        let refusal = match self.folder.join(reference).canonicalize() {
            _ if reference.is_empty() => "it has a path that is empty or no text".into(),
            Err(_) if is_remote(reference) => {
                format!("it needs {}, and nothing is fetched", without_credentials(reference))
            }
            Err(_) => format!("{shown} does not exist"),
            Ok(path) if path.is_dir() && kustomization_in(&path).is_none() => format!("{shown} has no kustomization"),
            Ok(path) if !path.is_dir() && !path.is_file() => format!("{shown} is no regular file"),
            Ok(path)
                if path.is_file() && !path.starts_with(self.folder) && !self.named.shares_repository_with(&path) =>
            {
                format!("{shown} lies outside the repository")
            }
            Ok(path) => {
                let local = format!("./{}", relative_path(self.folder, &path).display());
                if path.is_dir() { &mut self.result.includes } else { &mut self.result.other_files }.push(path);
                return Some(local);
            }
        };
        self.refuse(refusal);
        None
    }

    fn generate_file(&mut self, text: String) -> Value {
        let name = format!("./.gpuveil-inline-{}.yaml", self.result.generated_files.len());
        self.result.generated_files.push((name.clone(), text));
        name.into()
    }

    /// Keeps the first cause. Reading goes on, since all the kustomization's parts must be known.
    fn refuse(&mut self, cause: String) {
        self.result.refusal.get_or_insert(cause);
    }
}

/// The items of a list, or else the value itself, so that no path escapes by having the wrong shape.
fn items(value: &mut Value) -> std::slice::IterMut<'_, Value> {
    match value {
        Value::Array(items) => items.iter_mut(),
        Value::Null => [].iter_mut(),
        other => std::slice::from_mut(other).iter_mut(),
    }
}

fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.starts_with('{')
}

/// Whether a path that does not exist was meant as a URL. This only chooses the message: no such path is passed on.
fn is_remote(reference: &str) -> bool {
    ["://", "git@", "github.com", "?ref="].iter().any(|mark| reference.contains(mark))
}

/// A URL as it may be shown in a build log.
fn without_credentials(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |end| end + 3));
    let rest = rest.split('?').next().unwrap_or(rest);
    let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    clip(&format!("{scheme}{}", &rest[host..]), 200).into_owned()
}
