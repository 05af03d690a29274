//! Traces a rendered object back to the file and the lines that it came from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::paths::NamedFolder;
use crate::manifest::documents;
use crate::manifest::files::read_text;
use crate::manifest::lines::{Lines, Position};
use crate::manifest::tree::Tree;

const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";
/// An item of a list is looked for among this many of the source's items.
const MOST_ITEMS_COMPARED: usize = 200;

/// The files from which one text was rendered.
pub struct SourceFiles {
    named: Arc<NamedFolder>,
    /// The folder of the chart or the kustomization.
    folder: PathBuf,
    /// The file for objects that name no source that exists. Without one, they keep their place in the text.
    fallback: Option<PathBuf>,
    read_before: Mutex<HashMap<PathBuf, Arc<SourceFile>>>,
}

struct SourceFile {
    text: String,
    /// The documents, unless the file is a template.
    trees: Vec<Tree>,
}

impl SourceFiles {
    /// Describes the sources of a text. The paths are canonical.
    pub fn new(named: Arc<NamedFolder>, folder: PathBuf, fallback: Option<PathBuf>) -> Self {
        Self { named, folder, fallback, read_before: Mutex::default() }
    }

    /// The folder that the user named.
    pub fn named_folder(&self) -> &Path {
        &self.named.path
    }

    /// Gives a document the lines of its source, and returns the source's name. `text` is the document's own text.
    pub fn trace(&self, tree: &mut Tree, text: &str) -> Option<String> {
        let mut candidates = Vec::from_iter(origin(&tree.value).map(PathBuf::from));
        // Helm's comment starts with the chart's name, which is not always the name of its folder.
        if let Some(template) = text.lines().next().and_then(|line| line.strip_prefix("# Source: ")).map(Path::new) {
            candidates.extend([template.iter().skip(1).collect(), template.into(), Path::new("charts").join(template)]);
        }
        let mut existing = candidates.iter().filter_map(|path| self.folder.join(path).canonicalize().ok());
        let is_source = |path: &PathBuf| path.is_file() && self.named.shares_repository_with(path);
        let path = existing.find(is_source).or_else(|| self.fallback.clone())?;
        tree.lines = match tree.value["kind"].as_str() {
            // Definitions are large, and nothing is ever reported about them.
            Some("CustomResourceDefinition") | None => Lines::at(Position::start_of(1)),
            Some(kind) => self.read(&path).lines_of(kind, &tree.value),
        };
        Some(self.named.name_of(&path))
    }

    fn read(&self, path: &Path) -> Arc<SourceFile> {
        let mut read_before = self.read_before.lock();
        let file = read_before.entry(path.to_owned()).or_insert_with(|| {
            let text = read_text(path).unwrap_or_default();
            Arc::new(SourceFile { trees: documents::parse(&text).unwrap_or_default(), text })
        });
        Arc::clone(file)
    }
}

impl SourceFile {
    fn lines_of(&self, kind: &str, rendered: &Value) -> Lines {
        fn name(object: &Value) -> &str {
            object["metadata"]["name"].as_str().unwrap_or_default()
        }
        // A kustomization may have put a prefix and a suffix around the name.
        let namesakes = self.trees.iter().filter(|tree| tree.value["kind"] == kind);
        let namesakes = namesakes.filter(|tree| name(rendered).contains(name(&tree.value)));
        if let Some(source) = namesakes.max_by_key(|tree| name(&tree.value).len()) {
            return carry_lines_over(rendered, &source.value, &source.lines);
        }
        let names_kind = |line: &str| line.strip_prefix("kind:").is_some_and(|rest| rest.trim() == kind);
        Lines::at(Position::start_of(self.text.lines().position(names_kind).unwrap_or(0) as u32 + 1))
    }
}

/// The lines of those parts of a rendered value that its source has too. Patches reorder lists, so an item is found
/// by its name, or else by its content.
fn carry_lines_over(rendered: &Value, source: &Value, source_lines: &Lines) -> Lines {
    let mut lines = Lines::at(source_lines.position);
    for (name, field) in rendered.as_object().into_iter().flatten() {
        if let (Some(source), Some(source_lines)) = (source.get(name), source_lines.field(name)) {
            lines.push_field(name, carry_lines_over(field, source, source_lines));
        }
    }
    lines.end_mapping();
    for item in rendered.as_array().into_iter().flatten() {
        let is_same = |other: &Value| item.get("name").map_or_else(|| item == other, |name| *name == other["name"]);
        let index = source.as_array().and_then(|items| items.iter().take(MOST_ITEMS_COMPARED).position(is_same));
        let found = index.and_then(|index| Some(carry_lines_over(item, &source[index], source_lines.item(index)?)));
        lines.push_item(found.unwrap_or(Lines::at(source_lines.position)));
    }
    lines
}

/// The path in the annotation with which kustomize names an object's file.
fn origin(object: &Value) -> Option<String> {
    let origin = documents::parse(object["metadata"]["annotations"][ORIGIN_ANNOTATION].as_str()?).ok()?;
    Some(origin.first()?.value["path"].as_str()?.to_owned())
}

/// Removes the annotation that kustomize wrote only because we asked for it.
pub fn remove_origin(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) else { return };
    if annotations.shift_remove(ORIGIN_ANNOTATION).is_some() && annotations.is_empty() {
        metadata.shift_remove("annotations");
    }
}
