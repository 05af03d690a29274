//! The command `gpuveil doctor`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use super::cluster::{ClusterArguments, DefaultScope, exit_status};
use super::output::{CYAN, RED};
use super::screen::{Caption, Screen};
use crate::diagnose::{DoctorReport, Pool, Suggestion, run_doctor, suggest_policy};
use crate::manifest::to_yaml;
use crate::text::{counted, listed, printable};

const EXAMPLES: &str = "\
Examples:
  gpuveil doctor                           the whole cluster
  gpuveil doctor -n ml                     all nodes, but only that namespace and its policy
  gpuveil doctor --suggest > policy.yaml   a GpuPolicy for these nodes
  gpuveil doctor --policy policy.yaml      would that policy leave a fault?";

/// The arguments of `doctor`.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DoctorArguments {
    /// Print a GpuPolicy that fits this cluster, instead of the report
    #[arg(long)]
    suggest: bool,

    #[command(flatten)]
    cluster: ClusterArguments,
}

/// Runs `doctor`, and returns its exit status.
pub fn run(DoctorArguments { suggest, cluster }: &DoctorArguments) -> anyhow::Result<ExitCode> {
    if *suggest {
        cluster.print(&cluster.ask(DefaultScope::AllNamespaces, suggest_policy)?, print_suggestion)?;
        return Ok(ExitCode::SUCCESS);
    }
    let report = cluster.ask(DefaultScope::AllNamespaces, run_doctor)?;
    cluster.print(&report, print)?;
    Ok(exit_status(!report.faults.is_empty(), &report.not_seen))
}

fn print_suggestion(screen: &mut Screen, suggestion: &Suggestion) -> io::Result<()> {
    let comments = suggestion.reasons.iter().chain(suggestion.not_seen.iter().map(|gap| &gap.message));
    for comment in comments {
        let options = textwrap::Options::new(100).initial_indent("# ").subsequent_indent("#   ");
        writeln!(screen.out, "{}", textwrap::fill(&printable(comment), options))?;
    }
    screen.out.write_all(to_yaml(suggestion).map_err(io::Error::other)?.as_bytes())
}

fn print(screen: &mut Screen, report: &DoctorReport) -> io::Result<()> {
    screen.heading("GPU node pools, with their taints and runtime handlers")?;
    match report.pools.as_deref() {
        None => screen.say(2, "Unknown.")?,
        Some([]) => screen.say(2, "No node has a GPU.")?,
        Some(pools) => screen.table(["POOL", "NODES", "GPUS IN USE", "TAINTS", "HANDLERS"], pools.iter().map(row))?,
    }
    for fault in &report.faults {
        screen.gap()?;
        screen.labelled(
            Caption { indent: 0, width: 7, text: "fault", style: RED.bold() },
            format_args!("[{}] {}", fault.id, fault.cause),
        )?;
        screen.fix(7, &fault.fix)?;
    }

    let install = report.installed.map(|is| if is { "gpuveil is installed." } else { "gpuveil is not installed." });
    let mut notes = install.into_iter().chain(report.notes.iter().map(String::as_str)).peekable();
    if notes.peek().is_some() {
        screen.section("Notes")?;
    }
    notes.try_for_each(|note| screen.labelled(Caption { indent: 2, width: 2, text: "-", style: CYAN }, note))?;
    screen.gaps(&report.not_seen)?;
    screen.section(match report.faults.len() as u64 {
        0 if report.not_seen.may_hide_findings() => "No fault was found, but not everything could be checked.".into(),
        0 => "No fault was found.".into(),
        count => format!("Found {}.", counted(count, "fault")),
    })
}

fn row(pool: &Pool) -> [Vec<String>; 5] {
    let or = |lines: Vec<String>, otherwise: &str| if lines.is_empty() { vec![otherwise.to_owned()] } else { lines };
    let gpus = pool.gpus.iter().map(|(resource, gpus)| {
        format!("{}/{} {resource}", gpus.in_use.map_or("?".into(), |count| count.to_string()), gpus.total)
    });
    [
        vec![pool.name.clone().unwrap_or_else(|| listed(&pool.nodes, 1))],
        vec![pool.nodes.len().to_string()],
        or(gpus.collect(), "none advertised"),
        or(pool.taints.clone(), "none"),
        or(pool.runtime_handlers.clone(), "not reported"),
    ]
}
