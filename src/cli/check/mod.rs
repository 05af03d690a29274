//! The command `gpuveil check`.

mod diff;
mod sarif;
mod text;
mod yaml;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};

use crate::cli::output::{FAILED, FOUND, Paint, write_json, written};
use crate::cli::policy_flag::PolicyArgument;
use crate::manifest;
use crate::manifest::{CheckReport, ManifestFile};

/// The arguments of `check`.
#[derive(Args)]
pub struct CheckArguments {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    policy: PolicyArgument,

    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: CheckFormat,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum CheckFormat {
    /// A diff, with findings at their file and line
    #[default]
    Text,
    /// One result for each pod spec, with its patch and findings
    Json,
    /// Every input document, with the changes applied
    Yaml,
    /// Denials, warnings and errors, for code scanning
    Sarif,
}

/// Runs `check`, and returns its exit status.
pub fn run(arguments: &CheckArguments) -> anyhow::Result<ExitCode> {
    let policy = arguments.policy.load()?;
    let files = manifest::read_manifests(&arguments.paths);
    let report = CheckReport::new(&files, &policy);

    written(print(arguments.output, &report, &files))?;
    Ok(if !report.errors.is_empty() {
        FAILED.into()
    } else if report.results.iter().any(|result| !result.allowed) {
        FOUND.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn print(
    format: CheckFormat,
    report: &CheckReport,
    files: &[Result<ManifestFile, manifest::FileDiagnostic>],
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut err = BufWriter::new(io::stderr().lock());
    let (out_paint, err_paint) = (Paint::suiting(&io::stdout()), Paint::suiting(&io::stderr()));
    match format {
        CheckFormat::Text => text::results(&mut out, out_paint, report)?,
        CheckFormat::Json => write_json(&mut out, report)?,
        CheckFormat::Sarif => write_json(&mut out, &sarif::log(report))?,
        CheckFormat::Yaml => {
            yaml::write(&mut out, report, files.iter().flatten())?;
            text::problems(&mut err, err_paint, report)?;
        }
    }
    out.flush()?;
    text::diagnostics(&mut err, err_paint, report)?;
    err.flush()?;
    if format == CheckFormat::Text {
        text::summary(&mut out, report)?;
    }
    out.flush()
}
