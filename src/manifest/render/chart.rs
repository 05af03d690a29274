//! Renders a Helm chart with its default values, and without the dependencies that would have to be downloaded.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::program::Workspace;
use crate::manifest::files;
use crate::text::Quoted;

/// The file that makes a chart of a folder.
pub const CHART_FILE: &str = "Chart.yaml";

/// One chart. All its paths are canonical.
pub struct Chart {
    pub folder: PathBuf,
    /// The content of `Chart.yaml`, less the dependencies that are not at hand. It is null if it cannot be read.
    metadata: Value,
    /// The folders of the dependencies whose repository is a `file://` path.
    pub local_dependencies: Vec<PathBuf>,
    /// The dependencies that are switched on and not at hand, in words.
    pub left_out: Vec<String>,
}

impl Chart {
    /// Reads the chart in a canonical folder.
    pub fn read(folder: PathBuf) -> Self {
        let mut metadata = first_document(&folder.join(CHART_FILE));
        let (mut local_dependencies, mut left_out) = (Vec::new(), Vec::new());
        if let Some(dependencies) = metadata.get_mut("dependencies").and_then(Value::as_array_mut) {
            let (values, subcharts) = (first_document(&folder.join("values.yaml")), entries(&folder.join("charts")));
            dependencies.retain(|dependency| {
                let name = dependency["name"].as_str().unwrap_or_default();
                if subcharts.iter().any(|subchart| holds_chart(subchart, name)) {
                    return true;
                }
                let path = dependency["repository"].as_str().and_then(|url| url.strip_prefix("file://"));
                if let Some(local) = path.and_then(|path| folder.join(path).canonicalize().ok()) {
                    local_dependencies.push(local);
                    return true;
                }
                if is_switched_on(dependency, &values) {
                    left_out.push(format!("the dependency {}", Quoted(name)));
                }
                false
            });
        }
        Self { folder, metadata, local_dependencies, left_out }
    }

    /// Whether the chart only lends templates to others.
    pub fn is_library(&self) -> bool {
        self.metadata["type"] == "library"
    }

    /// Runs `helm template` on a folder of links to the chart's files.
    pub fn render(&self, namespace: Option<&str>, workspace: &Workspace) -> Result<String, String> {
        let copy = workspace.copy_of(&self.folder);
        let mut helm = Command::new("helm");
        // Helm downloads what a `$ref` in a values schema names. It needs a flag for all else that would use the
        // network or run a program: dependency updates, DNS, look-ups in a cluster, and post-renderers.
        helm.args(["template", "--skip-schema-validation"]).arg(&copy);
        helm.arg(format!("--namespace={}", namespace.unwrap_or("default")));
        self.link_into(&copy)
            .and_then(|()| workspace.run(&mut helm))
            .map_err(|error| workspace.describe(&error, &self.folder))
    }

    fn link_into(&self, copy: &Path) -> io::Result<()> {
        fs::create_dir_all(copy.join("charts"))?;
        if self.metadata.is_object() {
            fs::write(copy.join(CHART_FILE), self.metadata.to_string())?;
        }
        for entry in [entries(&self.folder), entries(&self.folder.join("charts"))].concat() {
            let link = copy.join(entry.strip_prefix(&self.folder).map_err(io::Error::other)?);
            if !link.exists() {
                symlink(entry, link)?;
            }
        }
        let mut dependencies = self.local_dependencies.iter().enumerate();
        dependencies.try_for_each(|(index, folder)| symlink(folder, copy.join(format!("charts/gpuveil-local-{index}"))))
    }
}

/// Whether a file or folder at the top of a chart belongs to the chart. Others, such as examples, stand alone.
pub fn is_part_of_chart(name: &str) -> bool {
    ["templates", "charts", "crds", "files", "ci"].contains(&name) || name.starts_with("values")
}

/// Whether an entry of `charts/` is the chart of this name, as a folder or as an archive.
fn holds_chart(entry: &Path, name: &str) -> bool {
    let version = entry.file_name().and_then(|file| file.to_str()?.strip_prefix(name)?.strip_prefix('-'));
    version.is_some_and(|version| version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()))
        || first_document(&entry.join(CHART_FILE))["name"] == name
}

/// Whether a dependency's `condition` holds. As in Helm, the first of its paths that has a boolean decides.
fn is_switched_on(dependency: &Value, values: &Value) -> bool {
    let mut paths = dependency["condition"].as_str().unwrap_or_default().split(',');
    paths.find_map(|path| path.trim().split('.').fold(values, |value, key| &value[key]).as_bool()).unwrap_or(true)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn first_document(path: &Path) -> Value {
    let file = if path.is_file() { files::read(path).ok() } else { None };
    file.and_then(|file| file.documents().next().cloned()).unwrap_or_default()
}
