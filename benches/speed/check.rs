//! `gpuveil check` against the Kyverno CLI, which does the core of the job.

use std::fs;
use std::process::Command;
use std::time::Instant;

use crate::common::{self, GPUVEIL};
use crate::{is_installed, median, sized_pod};

fn seconds(command: &mut Command) -> f64 {
    let time = |_| {
        let start = Instant::now();
        common::run(command, "").succeeded();
        start.elapsed().as_secs_f64()
    };
    median((0..3).map(time).collect())
}

pub fn run() {
    let has_kyverno = is_installed("kyverno");
    println!(
        "\n| Pods | Size | `check`, s | `-o yaml`, s | Kyverno, s | Kyverno / `check` |\n|---|---|---|---|---|---|"
    );
    for count in [1, 1000, 10_000] {
        let document = |number: usize| {
            let mut pod = sized_pod(&format!("p{number}"), 1 + number % 4, number % 40);
            pod["metadata"]["namespace"] = "gpu-on".into();
            gpuveil::manifest::to_yaml(&pod).unwrap()
        };
        let text = (0..count).map(document).collect::<Vec<_>>().join("---\n");
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        fs::write(&file, &text).unwrap();
        let [diff, yaml] = ["text", "yaml"]
            .map(|format| seconds(Command::new(GPUVEIL).args(["check", "-o", format]).arg(file.path())));
        let peer =
            ["apply", "benches/speed/kyverno.yaml", "--values-file", "benches/speed/kyverno-values.yaml", "--resource"];
        let kyverno = if has_kyverno { seconds(Command::new("kyverno").args(peer).arg(file.path())) } else { f64::NAN };
        println!(
            "| {count} | {} kB | {diff:.3} | {yaml:.3} | {kyverno:.2} | {:.0} |",
            text.len().div_ceil(1000),
            kyverno / diff
        );
    }
}
