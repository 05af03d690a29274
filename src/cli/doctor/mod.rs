//! The command `gpuveil doctor`.

mod text;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;

use super::cluster::{ClusterArguments, DefaultScope, exit_status};
use super::daemon::ending_signal;
use super::duration::parse_duration;
use crate::diagnose::doctor::NodeProbe;
use crate::diagnose::{DiagnoseError, run_doctor, suggest_policy};

/// The exit status that shells give to a command that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

const EXAMPLES: &str = "\
Examples:
  gpuveil doctor                           the whole cluster
  gpuveil doctor -n ml                     one namespace and its policy
  gpuveil doctor --suggest > policy.yaml   a GpuPolicy for these nodes
  gpuveil doctor --policy policy.yaml      would that policy leave a fault?
  gpuveil doctor --probe IMAGE -n ml       which GPUs do pods really get?";

/// The arguments of `doctor`.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DoctorArguments {
    /// Print a GpuPolicy that fits this cluster, instead of the report
    #[arg(long)]
    suggest: bool,

    /// Run short-lived pods of this image on each GPU pool, and report the GPUs that they get. Give a CUDA image with a shell
    #[arg(long, value_name = "IMAGE", conflicts_with_all = ["suggest", "all_namespaces"], value_parser = image_name)]
    probe: Option<String>,

    /// How long each of those pods may take, with the pull of its image
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = probe_timeout, requires = "probe")]
    probe_timeout: Duration,

    #[command(flatten)]
    cluster: ClusterArguments,
}

fn image_name(text: &str) -> anyhow::Result<String> {
    let is_name = !text.is_empty() && text.chars().all(|character| character.is_ascii_graphic());
    ensure!(is_name, "give the name of an image, with no spaces");
    Ok(text.to_owned())
}

fn probe_timeout(text: &str) -> anyhow::Result<Duration> {
    let timeout = parse_duration(text)?;
    ensure!((Duration::from_secs(1)..=Duration::from_hours(24)).contains(&timeout), "give 1s to 24h");
    Ok(timeout)
}

/// Runs `doctor`, and returns its exit status.
pub fn run(DoctorArguments { suggest, probe, probe_timeout, cluster }: &DoctorArguments) -> anyhow::Result<ExitCode> {
    if let Some(image) = probe {
        return run_probe(cluster, image, *probe_timeout);
    } else if *suggest {
        cluster.print_manifest(&cluster.ask(DefaultScope::AllNamespaces, suggest_policy)?, text::print_suggestion)?;
        return Ok(ExitCode::SUCCESS);
    }
    let report = cluster.ask(DefaultScope::AllNamespaces, run_doctor)?;
    cluster.print(&report, text::print_report)?;
    Ok(exit_status(!report.faults.is_empty(), &report.not_seen))
}

fn run_probe(cluster: &ClusterArguments, image: &str, timeout: Duration) -> anyhow::Result<ExitCode> {
    let report = cluster.ask(DefaultScope::ContextNamespace, async |options| {
        let probe = NodeProbe::prepare(options, image, timeout).await?;
        let interrupt = ending_signal().map_err(|error| DiagnoseError::NoAnswer(error.to_string()))?;
        Ok(probe.run(interrupt).await)
    })?;
    cluster.print(&report, text::print_probe)?;
    Ok(if report.is_interrupted {
        INTERRUPTED.into()
    } else {
        exit_status(!report.faults.is_empty(), &report.not_seen)
    })
}
