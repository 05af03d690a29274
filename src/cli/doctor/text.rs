//! The reports of `doctor`, for people. They have no tables, because the names of clouds' nodes and taints fill a line.

use std::io::{self, Write};

use anstyle::Style;

use crate::cli::output::{CYAN, GREEN, RED, YELLOW};
use crate::cli::screen::{Caption, Screen};
use crate::diagnose::doctor::{Fault, ProbeReport, ProbeResult, ProbeVerdict};
use crate::diagnose::{DoctorReport, Gaps, Pool, Suggestion};
use crate::manifest::to_yaml;
use crate::text::{counted, listed, printable};

/// Prints a suggested policy as YAML, with its reasons as comments.
pub fn print_suggestion(screen: &mut Screen, suggestion: &Suggestion) -> io::Result<()> {
    let comments = suggestion.reasons.iter().chain(suggestion.not_seen.iter().map(|gap| &gap.message));
    for comment in comments {
        let options = textwrap::Options::new(80).initial_indent("# ").subsequent_indent("#   ");
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        writeln!(screen.out, "{}", textwrap::fill(&printable(comment), options))?;
    }
    screen.out.write_all(to_yaml(suggestion).map_err(io::Error::other)?.as_bytes())
}

/// Prints the pools, faults and notes.
pub fn print_report(screen: &mut Screen, report: &DoctorReport) -> io::Result<()> {
    screen.heading("GPU node pools")?;
    match report.pools.as_deref() {
        None => screen.say(2, "Unknown.")?,
        Some([]) => screen.say(2, "No node has a GPU.")?,
        Some(pools) => pools.iter().try_for_each(|pool| print_pool(screen, pool))?,
    }
    print_faults(screen, &report.faults)?;

    let install = report.installed.map(|is| if is { "gpuveil is installed." } else { "gpuveil is not installed." });
    let mut notes = install.into_iter().chain(report.notes.iter().map(String::as_str)).peekable();
    if notes.peek().is_some() {
        screen.section("Notes")?;
    }
    notes.try_for_each(|note| screen.labelled(Caption { indent: 2, width: 2, text: "-", style: CYAN }, note))?;
    screen.gaps(&report.not_seen)?;
    screen.section(summary(&report.faults, &report.not_seen))
}

fn print_pool(screen: &mut Screen, pool: &Pool) -> io::Result<()> {
    match &pool.name {
        Some(name) => screen.say(2, format_args!("{name} ({})", counted(pool.nodes.len() as u64, "node")))?,
        None => screen.say(2, listed(&pool.nodes, 1))?,
    }
    let gpus = pool.gpus.iter().map(|(resource, gpus)| {
        format!("{}/{} {resource}", gpus.in_use.map_or("?".into(), |count| count.to_string()), gpus.total)
    });
    for (text, items, otherwise) in [
        ("In use:", &gpus.collect(), "no GPU is advertised"),
        ("Taints:", &pool.taints, "none"),
        ("Handlers:", &pool.runtime_handlers, "not reported"),
    ] {
        let line = if items.is_empty() { otherwise.to_owned() } else { items.join(", ") };
        screen.labelled(Caption { indent: 4, width: 10, text, style: Style::new() }, line)?;
    }
    Ok(())
}

/// Prints what each of the probe's pods found, and the faults that follow from it.
pub fn print_probe(screen: &mut Screen, report: &ProbeReport) -> io::Result<()> {
    screen.say(0, format_args!("Probed in the namespace {}, with the image {}.", report.namespace, report.image))?;
    for pods in report.pods.chunk_by(|one, other| one.node == other.node) {
        let pool = pods[0].pool.as_ref().map_or_default(|name| format!(", of the pool {name}"));
        screen.section(format_args!("Node {}{pool}", pods[0].node))?;
        pods.iter().try_for_each(|pod| print_probe_result(screen, pod))?;
    }
    print_faults(screen, &report.faults)?;
    screen.gaps(&report.not_seen)?;
    screen.section(match (report.is_interrupted, report.left_behind.len() as u64) {
        (false, _) => summary(&report.faults, &report.not_seen),
        (true, 0) => "Interrupted. The probe's pods were removed.".into(),
        (true, count) => format!("Interrupted. {} could not be removed.", counted(count, "pod")),
    })
}

fn print_probe_result(screen: &mut Screen, pod: &ProbeResult) -> io::Result<()> {
    let devices = match pod.devices.as_deref() {
        None | Some([]) => "no GPU".to_owned(),
        Some(devices) => listed(devices, 8),
    };
    let (text, style, result) = match pod.outcome {
        ProbeVerdict::Passed => ("passed", GREEN, format!("had {devices}")),
        ProbeVerdict::Failed => ("failed", RED.bold(), format!("had {devices}")),
        ProbeVerdict::ImageNotPulled => ("not run", YELLOW, "could not pull the image".into()),
        ProbeVerdict::NoShell => ("not run", YELLOW, "found no shell in the image".into()),
        ProbeVerdict::NoFreeGpu => ("not run", YELLOW, "found no free GPU".into()),
        ProbeVerdict::NotRun => ("not run", YELLOW, "gave no answer".into()),
    };
    let request = pod.request.as_ref().map_or("no request".into(), |resource| format!("1 {resource}"));
    screen.labelled(Caption { indent: 2, width: 9, text, style }, format_args!("A pod with {request} {result}."))
}

fn print_faults(screen: &mut Screen, faults: &[Fault]) -> io::Result<()> {
    for fault in faults {
        screen.gap()?;
        screen.labelled(
            Caption { indent: 0, width: 7, text: "fault", style: RED.bold() },
            format_args!("[{}] {}", fault.id, fault.cause),
        )?;
        screen.fix(7, &fault.fix)?;
    }
    Ok(())
}

fn summary(faults: &[Fault], not_seen: &Gaps) -> String {
    match faults.len() as u64 {
        0 if not_seen.may_hide_findings() => "No fault was found, but not everything could be checked.".into(),
        0 => "No fault was found.".into(),
        count => format!("Found {}.", counted(count, "fault")),
    }
}
