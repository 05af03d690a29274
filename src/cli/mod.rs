//! The arguments and the output of each command.

mod check;
mod cluster;
mod daemon;
mod doctor;
mod duration;
mod explain;
mod monitor;
mod output;
mod plan;
mod policy_flag;
mod scan;
mod screen;
mod serve;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::text::printable;
use check::CheckArguments;
use doctor::DoctorArguments;
use explain::ExplainArguments;
use monitor::MonitorArguments;
use output::FAILED;
use plan::PlanArguments;
use scan::ScanArguments;
use screen::Screen;
use serve::ServeArguments;

const EXAMPLES: &str = "\
Examples:
  gpuveil scan -A                find containers that see others' GPUs
  gpuveil plan -n ml             name the workloads that enforce would deny
  gpuveil explain -n ml train-0  say why a pod is Pending
  gpuveil doctor                 check nodes, taints, policies and the install
  gpuveil check .                    show what admission would do to the manifests here";

/// Keeps GPUs for the containers that request them.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find running containers that can see GPUs which they did not request.
    ///
    /// It only reads, and needs nothing installed. Exit status: 0 if there is no leak, 1 if there is one, 2 if it could not look, or found none and could not look everywhere.
    Scan(ScanArguments),
    /// Name the workloads that enforce would deny, or take a GPU from.
    ///
    /// It only reads, and needs nothing installed. Exit status: 0 if there is none, 1 if there is one or, with -f, if one gets worse, 2 if it could not look, or found none and could not look everywhere.
    Plan(PlanArguments),
    /// Say what a pod holds and sees, and why it is Pending or a workload has no pods.
    ///
    /// It only reads, and needs nothing installed. Exit status: 0, or 2 if it could not see enough to answer.
    Explain(ExplainArguments),
    /// Check GPU nodes, taints, the GPU stack, policies and the install.
    ///
    /// It needs nothing installed. Without --probe, its only write is a dry run. Exit status: 0 if there is no fault, 1 if there is one, 2 if it could not look, or found none and could not look everywhere.
    Doctor(DoctorArguments),
    /// Show what admission would do to manifests.
    ///
    /// Exit status: 0 if every pod would be admitted, 1 if one would be denied or, with --strict, if something was not judged, 2 if something could not be read.
    Check(CheckArguments),
    /// Run the admission webhook.
    ///
    /// Outside a pod and without --kubeconfig it stands alone: it needs no cluster, and one policy serves every namespace.
    Serve(ServeArguments),
    /// Repeat scan and doctor, and serve their results as metrics.
    ///
    /// It only reads. The chart runs it with monitor.enabled.
    Monitor(MonitorArguments),
    /// Print the completions for a shell.
    #[command(after_help = "Example:\n  source <(gpuveil completions bash)")]
    #[command(alias = "completion")]
    Completions { shell: Shell },
}

/// Runs the command that this process's arguments name, and returns its exit status.
pub fn run_cli() -> ExitCode {
    let outcome = match parse().command {
        Command::Scan(arguments) => scan::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Completions { shell } => print_completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Check(arguments) => check::run(&arguments),
        Command::Monitor(arguments) => monitor::run(&arguments),
        Command::Serve(arguments) => serve::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        let message = format!("error: {}", printable(&format!("{error:#}")));
        let width = if io::stderr().is_terminal() { textwrap::termwidth() } else { usize::MAX };
        let _ = writeln!(io::stderr(), "{}", textwrap::fill(&message, Screen::wrapping(width)));
        ExitCode::from(FAILED)
    })
}

/// Parses the arguments. kubectl runs a link called `kubectl-gpuveil` as its plugin, and usage lines then name what the
/// user typed.
fn parse() -> Cli {
    let mut words: Vec<_> = std::env::args_os().collect();
    if let Some(program) = words.first_mut().filter(|program| Path::new(program).ends_with("kubectl-gpuveil")) {
        *program = "kubectl gpuveil".into();
    }
    Cli::parse_from(words)
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // The script goes through a buffer, because the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "gpuveil", &mut script);
    output::written(io::stdout().write_all(&script))
}
