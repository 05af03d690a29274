//! The command `gpuveil plan`.

mod files;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::cluster::{ClusterArguments, DefaultScope, exit_status};
use crate::diagnose::{run_plan, suggest_plan_exceptions};

const EXAMPLES: &str = "\
Examples:
  gpuveil plan -n ml                     what enforce would do in one namespace
  gpuveil plan -A                        the same for the whole cluster
  gpuveil plan -f policy.yaml            what applying that file would change
  gpuveil plan -n ml --suggest > p.yaml  exceptions for what would be denied";

/// The arguments of `plan`.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct PlanArguments {
    /// Compare today with these GpuPolicies and Namespaces applied: files, folders or -. Without -n, in all namespaces
    #[arg(short, long = "filename", value_name = "FILE", num_args = 1.., conflicts_with = "policy")]
    files: Vec<PathBuf>,

    /// Print the policies with the narrowest exceptions that would admit what is denied, instead of the plan
    #[arg(long, conflicts_with = "policy")]
    suggest: bool,

    #[command(flatten)]
    cluster: ClusterArguments,
}

/// Runs `plan`, and returns its exit status.
pub fn run(PlanArguments { files, suggest, cluster }: &PlanArguments) -> anyhow::Result<ExitCode> {
    let overlay = (!files.is_empty()).then(|| files::read_overlay(files)).transpose()?;
    let overlay = overlay.as_ref();
    // A policy can serve any namespace, so its edit is not judged by one alone unless the user says so.
    let scope = if overlay.is_some() { DefaultScope::AllNamespaces } else { DefaultScope::ContextNamespace };
    if *suggest {
        let suggestion = cluster.ask(scope, async |options| suggest_plan_exceptions(options, overlay).await)?;
        cluster.print_manifest(&suggestion, text::print_suggestion)?;
        return Ok(exit_status(false, &suggestion.not_seen));
    }
    let report = cluster.ask(scope, async |options| run_plan(options, overlay).await)?;
    cluster.print(&report, text::print_plan)?;
    Ok(exit_status(report.has_findings(), &report.not_seen))
}
