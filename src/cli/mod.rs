//! Arguments and output of each command.

mod check;
mod serve;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::manifest;
use crate::policy::Policy;
use crate::text::printable;

const DENIED: u8 = 1;
const FAILED: u8 = 2;

/// Keeps GPUs for the containers that request them.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show what admission would do to manifests.
    ///
    /// Exit status: 0 if every pod would be admitted, 1 if one would be denied, 2 if something could not be read.
    Check(check::Arguments),
    /// Run the admission webhook.
    ///
    /// Outside a pod and without --kubeconfig it stands alone: it needs no cluster, and one policy serves every namespace.
    Serve(serve::Arguments),
}

#[derive(Args)]
struct PolicyArgument {
    /// A GpuPolicy to use instead of the built-in default
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl PolicyArgument {
    fn load(&self) -> Result<Policy, manifest::Remark> {
        self.policy.as_deref().map_or_else(|| Ok(Policy::default()), manifest::read_policy)
    }
}

pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Check(arguments) => check::run(&arguments),
        Command::Serve(arguments) => serve::run(arguments).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
        ExitCode::from(FAILED)
    })
}
