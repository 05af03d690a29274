//! `gpuveil check` against the Kyverno CLI, which does the core of the job.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::cases::corpus_pods;
use crate::common::{self, GPUVEIL};
use crate::measure::{header, median, milliseconds};

const FORMATS: [&str; 4] = ["text", "json", "yaml", "sarif"];
const KYVERNO: &str = "apply benches/speed/kyverno.yaml --values-file benches/speed/kyverno-values.yaml --resource";
/// It would take minutes for this many, and gigabytes.
const TOO_MANY_FOR_KYVERNO: usize = 100_000;

/// Seconds and peak mebibytes, by GNU time. Both programs end with 1 where they deny a pod.
fn measure(program: &str, arguments: &str, file: &Path) -> (f64, f64) {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec time -f %M \"$0\" {arguments} \"$1\" >/dev/null"), program]).arg(file);
    let mut report = String::new();
    let time = milliseconds(|| {
        let run = common::run(&mut command, "");
        assert!(run.status <= 1, "{}", run.stderr.lines().take(5).collect::<String>());
        report = run.stderr;
    });
    (time / 1000.0, report.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0)
}

pub fn run() {
    let mut pods = corpus_pods();
    // Templates in custom resources can be incomplete, and Kyverno stops at a pod that is.
    pods.retain(|(_, pod, _)| serde_json::from_value::<k8s_openapi::api::core::v1::Pod>(pod.clone()).is_ok());
    println!("\nFrom {} pod specs in examples/ and GPUVEIL_TEST_CORPUS.", pods.len());
    header(
        "Pods | Size | `text`, s | `json` | `yaml` | `sarif` | Kyverno | Kyverno / `text` | `text`, MiB | Kyverno, MiB | Kyverno / `text`",
    );
    for count in [1, 1000, 10_000, 100_000] {
        let documents = pods.iter().cycle().take(count).enumerate().map(|(number, (_, pod, _))| {
            let mut pod = pod.clone();
            pod["metadata"]["name"] = format!("p{number}").into();
            pod["metadata"]["namespace"] = "gpu-on".into();
            gpuveil::to_yaml(&pod).unwrap()
        });
        let text = documents.collect::<Vec<_>>().join("---\n");
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        fs::write(&file, &text).unwrap();

        let round = |_| {
            let ours = FORMATS.map(|format| measure(GPUVEIL, &format!("check -o {format}"), file.path()));
            let peer = (count < TOO_MANY_FOR_KYVERNO).then(|| measure("kyverno", KYVERNO, file.path()));
            [&ours[..], &[peer.unwrap_or((f64::NAN, f64::NAN))]].concat()
        };
        let rounds: Vec<_> = (0..if count > 1000 { 1 } else { 5 }).map(round).collect();
        let column = |index: usize| {
            let (times, peaks) = rounds.iter().map(|round| round[index]).unzip();
            (median(times), median(peaks))
        };
        let [(diff, our_peak), (json, _), (yaml, _), (sarif, _), (peer, peer_peak)] = [0, 1, 2, 3, 4].map(column);
        let row = format!(
            "| {count} | {} kB | {diff:.3} | {json:.3} | {yaml:.3} | {sarif:.3} | {peer:.2} | {:.0} | {our_peak:.0} | {peer_peak:.0} | {:.1} |",
            text.len().div_ceil(1000),
            peer / diff,
            peer_peak / our_peak,
        );
        println!("{}", row.replace("NaN", "-"));
    }
}
