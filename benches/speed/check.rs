//! `gpuveil check` against the Kyverno CLI, which does the core of the job, and on more pods than that can take.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::cases::corpus_pods;
use crate::common::{self, GPUVEIL};
use crate::measure::{header, median, milliseconds};

const FORMATS: [&str; 4] = ["text", "json", "yaml", "sarif"];
const KYVERNO: &str = "apply benches/speed/kyverno.yaml --values-file benches/speed/kyverno-values.yaml --resource";

/// What one run cost.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    peak_mib: f64,
    /// CPU time over the time on the clock.
    cores: f64,
}

/// Measures one run with GNU time. Both programs end with 1 where they deny a pod.
fn measure(program: &str, arguments: &str, path: &Path) -> Cost {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec time -f '%M %U %S' \"$0\" {arguments} \"$1\" >/dev/null"), program]).arg(path);
    let mut report = String::new();
    let time = milliseconds(|| {
        let run = common::run(&mut command, "");
        assert!(run.status <= 1, "{}", run.stderr.lines().take(5).collect::<String>());
        report = run.stderr;
    });
    let figures: Vec<f64> = report.lines().last().unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
    let seconds = time / 1000.0;
    Cost { seconds, peak_mib: figures[0] / 1024.0, cores: (figures[1] + figures[2]) / seconds }
}

/// This many pods with names of their own, each as a YAML document.
fn documents(pods: &[Value], count: usize) -> Vec<String> {
    let documents = pods.iter().cycle().take(count).enumerate().map(|(number, pod)| {
        let mut pod = pod.clone();
        pod["metadata"]["name"] = format!("p{number}").into();
        pod["metadata"]["namespace"] = "gpu-on".into();
        gpuveil::to_yaml(&pod).unwrap()
    });
    documents.collect()
}

pub fn run() {
    let mut pods: Vec<_> = corpus_pods().into_iter().map(|(_, pod, _)| pod).collect();
    // Templates in custom resources can be incomplete, and Kyverno stops at a pod that is.
    pods.retain(|pod| serde_json::from_value::<k8s_openapi::api::core::v1::Pod>(pod.clone()).is_ok());
    println!("\nFrom {} pod specs in examples/ and GPUVEIL_TEST_CORPUS.", pods.len());
    against_kyverno(&pods);
    in_each_layout(&pods);
}

fn against_kyverno(pods: &[Value]) {
    header(
        "Pods | Size | `text`, s | `json` | `yaml` | `sarif` | Kyverno | Kyverno / `text` | `text`, MiB | Kyverno, MiB | Kyverno / `text`",
    );
    for count in [1, 1000, 10_000] {
        let text = documents(pods, count).join("---\n");
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        fs::write(&file, &text).unwrap();

        let round = |_| {
            let ours = FORMATS.map(|format| measure(GPUVEIL, &format!("check -o {format}"), file.path()));
            [&ours[..], &[measure("kyverno", KYVERNO, file.path())]].concat()
        };
        let rounds: Vec<_> = (0..if count > 1000 { 1 } else { 5 }).map(round).collect();
        let column = |index: usize| {
            let (times, peaks) = rounds.iter().map(|round| (round[index].seconds, round[index].peak_mib)).unzip();
            (median(times), median(peaks))
        };
        let [(diff, our_peak), (json, _), (yaml, _), (sarif, _), (peer, peer_peak)] = [0, 1, 2, 3, 4].map(column);
        println!(
            "| {count} | {} kB | {diff:.3} | {json:.3} | {yaml:.3} | {sarif:.3} | {peer:.2} | {:.0} | {our_peak:.0} | {peer_peak:.0} | {:.1} |",
            text.len().div_ceil(1000),
            peer / diff,
            peer_peak / our_peak,
        );
    }
}

fn in_each_layout(pods: &[Value]) {
    header("100,000 pods in | Size | `text`, s | Cores used | Peak of all formats, MiB | Peak / size");
    let documents = documents(pods, 100_000);
    let as_item = |document: &String| format!("- {}\n", document.trim_end().replace('\n', "\n  "));
    let list = format!("apiVersion: v1\nitems:\n{}kind: List\n", documents.iter().map(as_item).collect::<String>());
    for (layout, texts) in [
        ("one file", vec![documents.join("---\n")]),
        ("one List", vec![list]),
        ("10,000 files", documents.chunks(10).map(|ten| ten.join("---\n")).collect()),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let file = |number: usize| folder.path().join(format!("{number}.yaml"));
        texts.iter().enumerate().for_each(|(number, text)| fs::write(file(number), text).unwrap());
        let path = if texts.len() == 1 { file(0) } else { folder.path().to_owned() };
        let costs = FORMATS.map(|format| measure(GPUVEIL, &format!("check --verbose -o {format}"), &path));
        let size = texts.iter().map(String::len).sum::<usize>() as f64 / f64::from(1 << 20);
        let peak = costs.iter().map(|cost| cost.peak_mib).fold(0.0, f64::max);
        let Cost { seconds, cores, .. } = costs[0];
        println!("| {layout} | {size:.0} MiB | {seconds:.1} | {cores:.1} | {peak:.0} | {:.2} |", peak / size);
    }
}
