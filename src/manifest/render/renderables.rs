//! Sorts a folder's files into kustomizations, charts and files that stand alone, and renders the first two.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rayon::prelude::*;

use super::chart::{CHART_FILE, Chart, is_part_of_chart};
use super::kustomization::KUSTOMIZATION_FILES;
use super::kustomize::KustomizationGraph;
use super::paths::NamedFolder;
use super::program::Workspace;
use super::sources::SourceFiles;
use crate::manifest::diagnostic::{Diagnostics, FileDiagnostic, NotJudgedReason};
use crate::manifest::documents;
use crate::manifest::files::read_text;
use crate::text::listed;

/// How to render.
pub struct RenderOptions<'a> {
    /// How long one program may run. `None` runs no program.
    pub timeout: Option<Duration>,
    /// The namespace of each chart's release.
    pub namespace: Option<&'a str>,
    /// Is told how many kustomizations and charts are done, and how many there are.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

/// The output of one kustomization or chart.
pub struct Rendering {
    /// The name of its `kustomization.yaml` or `Chart.yaml`.
    pub name: String,
    pub text: String,
    pub sources: SourceFiles,
}

/// The kustomizations and charts in one folder.
pub struct Renderables {
    named: Arc<NamedFolder>,
    kustomizations: KustomizationGraph,
    charts: Vec<Chart>,
}

enum RenderJob<'a> {
    Kustomization(&'a Path),
    Chart(&'a Chart),
}

/// Whether a file makes a kustomization or a chart of its folder.
pub fn starts_rendering(file: &Path) -> bool {
    is_kustomization(file) || file.ends_with(CHART_FILE)
}

fn is_kustomization(file: &Path) -> bool {
    KUSTOMIZATION_FILES.iter().any(|name| file.ends_with(name))
}

fn canonical_folder_of(file: &Path) -> Option<PathBuf> {
    Path::new(".").join(file.parent()?).canonicalize().ok()
}

/// The parts of the kustomizations and charts under all the paths that the user gave. None is judged alone.
#[derive(Default)]
pub struct RenderedParts {
    /// Each `Chart.yaml`, by the path at which it was found and by its canonical path.
    chart_files: HashSet<PathBuf>,
    /// The canonical folders of the kustomizations and charts that others include.
    included: HashSet<PathBuf>,
    /// The canonical paths of the files that kustomizations name.
    files: HashSet<PathBuf>,
    /// The folders of kustomizations that cannot be read. Any file in one may be its patch.
    unreadable: HashSet<PathBuf>,
}

impl RenderedParts {
    /// Starts with the charts among these files.
    pub fn of_charts_among<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Self {
        let found = files.filter(|file| file.ends_with(CHART_FILE));
        let both_paths = |file: &PathBuf| [Some(file.clone()), canonical_folder_of(file).map(|up| up.join(CHART_FILE))];
        Self { chart_files: found.flat_map(both_paths).flatten().collect(), ..Self::default() }
    }

    /// Whether a file is a part.
    pub fn contains(&self, file: &Path) -> bool {
        if self.chart_files.is_empty() && self.files.is_empty() && self.unreadable.is_empty() {
            return false;
        }
        let is_part = |file: PathBuf| {
            self.is_in_chart(&file)
                || self.files.contains(&file)
                || file.parent().is_some_and(|up| self.unreadable.contains(up))
        };
        self.is_in_chart(file) || file.canonicalize().is_ok_and(is_part)
    }

    fn is_in_chart(&self, file: &Path) -> bool {
        let is_part = |part: &&Path| part.file_name().and_then(|name| name.to_str()).is_some_and(is_part_of_chart);
        file.ancestors().filter(is_part).any(|part| self.chart_files.contains(&part.with_file_name(CHART_FILE)))
    }
}

impl Renderables {
    /// Finds the kustomizations and charts among a folder's files, and adds what they consist of to `parts`.
    pub fn find(files: &[PathBuf], named: NamedFolder, parts: &mut RenderedParts) -> Self {
        let starts = files.iter().filter(|file| starts_rendering(file) && !parts.is_in_chart(file));
        let (kustomizations, charts): (Vec<_>, Vec<_>) = starts.partition(|file| is_kustomization(file));
        let folders =
            |files: Vec<&PathBuf>| files.into_iter().filter_map(|file| canonical_folder_of(file)).collect::<Vec<_>>();
        let charts: Vec<_> = folders(charts).into_iter().map(Chart::read).filter(|chart| !chart.is_library()).collect();
        let kustomizations = KustomizationGraph::read(folders(kustomizations), &named);

        parts.included.extend(charts.iter().flat_map(|chart| chart.local_dependencies.clone()));
        for kustomization in kustomizations.all() {
            parts.included.extend(kustomization.includes.iter().cloned());
            parts.files.extend(kustomization.resources.iter().chain(&kustomization.other_files).cloned());
            if kustomization.rewritten.is_null() {
                parts.unreadable.extend(kustomization.file.parent().map(Path::to_owned));
            }
        }
        Self { named: Arc::new(named), kustomizations, charts }
    }

    /// Renders those that no other includes, several at a time.
    pub fn render(
        &self,
        parts: &RenderedParts,
        options: &RenderOptions,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Rendering> {
        let roots = self.kustomizations.roots(&parts.included).into_iter().map(RenderJob::Kustomization);
        // A dependency with local ones of its own is rendered too, or else a circle of them would pass in silence.
        let stands_alone =
            |chart: &&Chart| !parts.included.contains(&chart.folder) || !chart.local_dependencies.is_empty();
        let jobs: Vec<_> = roots.chain(self.charts.iter().filter(stands_alone).map(RenderJob::Chart)).collect();
        let done = AtomicU64::new(0);
        let outcomes = jobs.par_iter().with_max_len(1).map(|job| {
            (options.progress)(done.load(Ordering::Relaxed), jobs.len() as u64);
            let mut diagnostics = Diagnostics::default();
            let rendering = self.run(job, options, &mut diagnostics);
            (options.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, jobs.len() as u64);
            (rendering, diagnostics)
        });
        let (renderings, found): (Vec<_>, Vec<_>) = outcomes.unzip();
        // Many overlays share one base, and with it the faults of its files.
        let mut reported = HashSet::new();
        for mut found in found {
            found.errors.retain(|error| reported.insert(error.to_string()));
            diagnostics.append(found);
        }
        renderings.into_iter().flatten().collect()
    }

    fn run(&self, job: &RenderJob, options: &RenderOptions, diagnostics: &mut Diagnostics) -> Option<Rendering> {
        let in_workspace = |render: &dyn Fn(&Workspace) -> Result<String, String>| {
            let timeout = options.timeout.ok_or("it was not rendered, because of --no-render")?;
            render(&Workspace::new(timeout).map_err(|error| format!("no temporary folder could be made: {error}"))?)
        };
        let (file, manifests, left_out, outcome): (_, Vec<_>, BTreeSet<_>, _) = match *job {
            RenderJob::Chart(chart) => {
                let outcome = in_workspace(&|workspace| chart.render(options.namespace, workspace));
                (chart.folder.join(CHART_FILE), Vec::new(), chart.left_out.iter().collect(), outcome)
            }
            RenderJob::Kustomization(root) => {
                let reached = self.kustomizations.reach([root]);
                let refusal = reached.iter().find_map(|(folder, one)| {
                    let place =
                        if *folder == root { String::new() } else { format!("in {}, ", self.named.name_of(&one.file)) };
                    Some(format!("{place}{}", one.refusal.as_ref()?))
                });
                let outcome = match refusal {
                    Some(refusal) => Err(refusal),
                    None if reached[root].is_component => Err("no kustomization includes this component".into()),
                    None => in_workspace(&|workspace| self.kustomizations.build(root, workspace)),
                };
                let manifests = reached
                    .values()
                    .flat_map(|one| one.resources.iter().chain(&one.patches).chain([&one.file]))
                    .collect();
                (
                    reached[root].file.clone(),
                    manifests,
                    reached.values().flat_map(|one| &one.left_out).collect(),
                    outcome,
                )
            }
        };

        let name = self.named.name_of(&file);
        let mut report = |reason: NotJudgedReason, message: String| {
            diagnostics.not_judged.push(reason.at(FileDiagnostic::new(&name, None, message)))
        };
        match outcome {
            Ok(text) => {
                if !left_out.is_empty() {
                    report(NotJudgedReason::LeftOut, format!("rendered without {}", listed(left_out, 3)));
                }
                let sources = SourceFiles::new(Arc::clone(&self.named), file.parent()?.to_owned(), Some(file.clone()));
                Some(Rendering { name, text, sources })
            }
            Err(cause) => {
                let is_suspect = !left_out.is_empty() && options.timeout.is_some() && !cause.ends_with("on the PATH");
                let context = if is_suspect { format!("without {}, ", listed(left_out, 1)) } else { String::new() };
                report(NotJudgedReason::NotRendered, format!("{context}{cause}"));
                diagnostics.errors.extend(manifests.into_iter().filter_map(|file| self.yaml_fault(file)));
                None
            }
        }
    }

    /// Finds a fault in a file's YAML. It is an error wherever the file stands, and kustomize does not give its line.
    fn yaml_fault(&self, file: &Path) -> Option<FileDiagnostic> {
        let error = documents::parse(&read_text(file).ok()?).err().filter(|error| !error.is_template)?;
        Some(FileDiagnostic::new(&self.named.name_of(file), Some(error.line), error.cause))
    }
}
