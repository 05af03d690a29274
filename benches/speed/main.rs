//! `make bench`. Each table compares gpuveil with a floor or a peer in the same run.
//! `cargo bench --bench speed -- NAME` runs one of them: direct, cluster, check or scan.

#[path = "../../tests/common/mod.rs"]
mod common;

mod check;
mod cluster;
mod direct;
mod scan;

use serde_json::{Value, json};

fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, run) in
        [("direct", direct::run as fn()), ("cluster", cluster::run), ("check", check::run), ("scan", scan::run)]
    {
        if only.as_ref().is_none_or(|only| only == name) {
            run();
        }
    }
}

/// A pod whose first container has a GPU, unless it is the only one.
fn sized_pod(name: &str, containers: usize, variables: usize) -> Value {
    let container = |number: usize| {
        let env: Vec<_> = (number..variables)
            .step_by(containers)
            .map(|n| json!({"name": format!("SETTING_{n}"), "value": "some value"}))
            .collect();
        let gpus = if number == 0 && containers > 1 { json!({"nvidia.com/gpu": "1"}) } else { json!({}) };
        json!({"name": format!("c{number}"), "image": "cuda", "env": env, "resources": {"limits": gpus}})
    };
    let metadata = json!({"name": name});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": (0..containers).map(container).collect::<Vec<_>>()}})
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn is_installed(program: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(program).exists());
    if !found {
        println!("*** NOT RUN: what needs {program}");
    }
    found
}
