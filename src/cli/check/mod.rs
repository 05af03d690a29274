//! The command `gpuveil check`.

mod diff;
mod json;
mod printer;
mod sarif;
mod summary;
mod text;
mod yaml;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::duration::parse_duration;
use crate::cli::output::{FAILED, FOUND, written};
use crate::k8s::names;
use crate::manifest;
use crate::manifest::{CheckOptions, ExcludedPaths, InputOptions, Inputs, RenderOptions};
use crate::text::Quoted;
use json::JsonFormat;
use printer::print;
use sarif::SarifFormat;
use text::TextFormat;
use yaml::YamlFormat;

/// The arguments of `check`.
#[derive(Args)]
pub struct CheckArguments {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// A GpuPolicy for every namespace, in place of those in the input
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Skip the paths that match this pattern, which is written as in .gitignore; may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,

    /// Fail if something could not be judged
    #[arg(long)]
    strict: bool,

    /// Run no program, and so judge no kustomization or chart
    #[arg(long)]
    no_render: bool,

    /// How long one kustomization or chart may take
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    render_timeout: Duration,

    /// The file, chart or kustomization that standard input was made from, for findings to point at
    #[arg(long, value_name = "PATH")]
    stdin_source: Option<PathBuf>,

    /// How to print the answer
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: CheckFormat,

    /// For folders too, show every diff and list all that was not judged
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum CheckFormat {
    /// Findings at their file and line, with a diff for the files that are named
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
    let namespace = arguments.namespace.as_deref().filter(|name| !name.is_empty());
    if let Some(name) = namespace {
        ensure!(names::is_object_name(name), "{} cannot be the name of a namespace", Quoted(name));
    }
    let policy = arguments.policy.as_deref().map(manifest::read_policy).transpose()?;
    let excluded = &ExcludedPaths::new(&arguments.exclude).context("--exclude")?;
    let inputs = read_inputs(arguments, namespace, excluded)?;

    let options = &CheckOptions { policy: policy.map(|declared| Arc::new(declared.policy)), namespace, excluded };
    let (report, outcome) = match arguments.output {
        CheckFormat::Text => print(inputs, options, &TextFormat::suiting(&io::stdout(), arguments.verbose)),
        CheckFormat::Json => print(inputs, options, &JsonFormat),
        CheckFormat::Yaml => print(inputs, options, &YamlFormat(TextFormat::suiting(&io::stderr(), arguments.verbose))),
        CheckFormat::Sarif => print(inputs, options, &SarifFormat::for_current_folder()),
    };
    written(outcome)?;
    Ok(if !report.diagnostics.errors.is_empty() {
        FAILED.into()
    } else if report.counts.denied > 0 || (arguments.strict && !report.diagnostics.not_judged.is_empty()) {
        FOUND.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn read_inputs(
    arguments: &CheckArguments,
    namespace: Option<&str>,
    excluded: &ExcludedPaths,
) -> anyhow::Result<Inputs> {
    // The bar draws only on a terminal, and only once there is something to render.
    let style = ProgressStyle::with_template("Rendering [{bar:30}] {pos} of {len}")?;
    let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
    let progress = |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    };
    let timeout = (!arguments.no_render).then_some(arguments.render_timeout);
    let render = RenderOptions { timeout, namespace, progress: &progress };
    let options = InputOptions { excluded, stdin_source: arguments.stdin_source.as_deref(), render };
    let inputs = Inputs::read(&arguments.paths, &options);
    bar.finish_and_clear();
    Ok(inputs)
}
