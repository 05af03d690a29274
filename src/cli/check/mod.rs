//! `gpuveil check`.

mod diff;
mod report;
mod sarif;
mod text;
mod yaml;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};

use super::output::{Paint, write_json, written};
use super::{FAILED, FOUND, PolicyArgument};
use crate::manifest::{self, File};
use report::Report;

#[derive(Args)]
pub struct Arguments {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    policy: PolicyArgument,

    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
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

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let policy = arguments.policy.load()?;
    let files = manifest::read_all(&arguments.paths);
    let report = Report::new(&files, &policy);

    written(print(arguments.output, &report, &files))?;
    Ok(if !report.errors.is_empty() {
        FAILED.into()
    } else if report.results.iter().any(|result| !result.allowed) {
        FOUND.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn print(format: Format, report: &Report, files: &[Result<File, manifest::Remark>]) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut err = BufWriter::new(io::stderr().lock());
    let (out_paint, err_paint) = (Paint::suiting(&io::stdout()), Paint::suiting(&io::stderr()));
    match format {
        Format::Text => text::results(&mut out, out_paint, report)?,
        Format::Json => write_json(&mut out, report)?,
        Format::Sarif => write_json(&mut out, &sarif::log(report))?,
        Format::Yaml => {
            yaml::write(&mut out, report, files.iter().flatten())?;
            text::problems(&mut err, err_paint, report)?;
        }
    }
    out.flush()?;
    text::remarks(&mut err, err_paint, report)?;
    err.flush()?;
    if format == Format::Text {
        text::summary(&mut out, report)?;
    }
    out.flush()
}
