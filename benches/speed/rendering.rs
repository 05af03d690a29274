//! `gpuveil check` on a repository of kustomizations or charts, against the programs that render them.

use std::fs;
use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

use crate::common::pods::workload;
use crate::common::{self, check, items};
use crate::inputs::sized_pod;
use crate::measure::{header, in_turns};

/// One kind of folder that is rendered.
struct Renderable {
    plural: &'static str,
    count: usize,
    /// The name and text of the file that makes a folder one of this kind.
    marker: (&'static str, &'static str),
    /// The program and the verb that render it.
    command: [&'static str; 2],
}

const RENDERABLES: [Renderable; 2] = [
    Renderable {
        plural: "kustomizations",
        count: 200,
        marker: ("kustomization.yaml", "namePrefix: team-\nresources: [templates/workload.yaml]\n"),
        command: ["kubectl", "kustomize"],
    },
    Renderable {
        plural: "charts",
        count: 100,
        marker: ("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n"),
        command: ["helm", "template"],
    },
];

pub fn run() {
    header("Repository | Bare programs, s | `check`, s | Ratio");
    let manifest = gpuveil::to_yaml(&workload("Deployment", &sized_pod("p", 4, 43))).unwrap();
    for Renderable { plural, count, marker: (name, text), command: [program, verb] } in RENDERABLES {
        let repository = tempfile::tempdir().unwrap();
        let folders: Vec<_> = (0..count).map(|number| repository.path().join(format!("app-{number}"))).collect();
        for folder in &folders {
            fs::create_dir_all(folder.join("templates")).unwrap();
            fs::write(folder.join("templates/workload.yaml"), &manifest).unwrap();
            fs::write(folder.join(name), text).unwrap();
        }
        let render = |folder| drop(common::run(Command::new(program).arg(verb).arg(folder), "").succeeded());
        let bare = || folders.par_iter().for_each(render);
        let ours = || assert_eq!(rendered_pod_specs(repository.path()), count);
        let [bare, ours] = in_turns(3, [&bare as &dyn Fn(), &ours], |variant| variant()).map(|time| time / 1000.0);
        println!("| {count} {plural} | {bare:.2} | {ours:.2} | {:.2} |", ours / bare);
    }
}

fn rendered_pod_specs(repository: &Path) -> usize {
    let report = check(&["-o", "json", repository.to_str().unwrap()], "").succeeded().json();
    items(&report["results"]).iter().filter(|result| result["renderedFrom"].is_string()).count()
}
