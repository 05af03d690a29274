//! What `scan`, `plan`, `explain` and `doctor` share: kubectl's flags, the progress bar and the exit status.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use anyhow::ensure;
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use kube::config::KubeConfigOptions;
use serde::Serialize;

use super::duration::parse_duration;
use super::output::{FAILED, FOUND, write_json, written};
use super::screen::Screen;
use crate::diagnose::{ClusterIdentity, ClusterReader, ConnectionOptions, Gaps, Options};
use crate::k8s::names;
use crate::text::Quoted;
use crate::{diagnose, manifest};

/// The flags that `scan`, `plan`, `explain` and `doctor` have in common.
#[derive(Args)]
pub struct ClusterArguments {
    /// The namespace to look at
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Look at all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// A GpuPolicy to judge by, in place of those in the cluster
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// How to print the answer
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: ReportFormat,

    #[command(flatten)]
    connection: Connection,

    #[arg(skip)]
    origin: OnceLock<ReportOrigin>,
}

/// When a command began to read, and from which cluster.
#[derive(Serialize)]
struct ReportOrigin {
    time: String,
    cluster: ClusterIdentity,
}

/// A report as `-o json` prints it.
#[derive(Serialize)]
struct ReportWithOrigin<'a, T> {
    #[serde(flatten)]
    origin: Option<&'a ReportOrigin>,
    #[serde(flatten)]
    report: &'a T,
}

#[derive(Args)]
#[command(next_help_heading = "Connection, as for kubectl")]
struct Connection {
    /// The kubeconfig [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig's cluster to use
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// The kubeconfig's user to use
    #[arg(long, value_name = "NAME")]
    user: Option<String>,

    /// A user to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,

    /// A group to impersonate; may be repeated
    #[arg(long, value_name = "GROUP", requires = "impersonate")]
    as_group: Vec<String>,

    /// How long one request may take, such as 10s or 2m; 0 for no limit
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse_duration)]
    request_timeout: Duration,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum ReportFormat {
    #[default]
    Text,
    Json,
}

/// Where a command looks if no flag names a namespace.
#[derive(PartialEq)]
pub enum DefaultScope {
    ContextNamespace,
    AllNamespaces,
}

impl ClusterArguments {
    /// Runs a command against the cluster, with a progress bar, and returns its report.
    pub fn ask<T>(
        &self,
        default_scope: DefaultScope,
        input: impl AsyncFnOnce(&Options) -> Result<T, diagnose::DiagnoseError>,
    ) -> anyhow::Result<T> {
        let policy = self.policy.as_deref().map(manifest::read_policy).transpose()?;
        // The bar draws only on a terminal, and only once a list has a second page.
        let style = ProgressStyle::with_template("Reading {msg} [{bar:30}] {human_pos} of {human_len}")?;
        let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
        let shown = bar.clone();
        let progress = move |kind: &str, done, total| {
            shown.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
            shown.set_message(kind.to_owned());
        };
        let answer = tokio::runtime::Runtime::new()?.block_on(async {
            let reader = ClusterReader::connect(&self.connection.options(), progress).await?;
            let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
            self.origin.get_or_init(|| ReportOrigin { time, cluster: reader.identity() });
            let of_context =
                (default_scope == DefaultScope::ContextNamespace).then(|| reader.default_namespace().to_owned());
            let named = self.namespace.clone().filter(|name| !name.is_empty());
            let namespace = named.or(of_context).filter(|_| !self.all_namespaces);
            if let Some(name) = &namespace {
                ensure!(names::is_object_name(name), "{} cannot be the name of a namespace", Quoted(name));
            }
            Ok(input(&Options { reader, namespace, policy }).await?)
        });
        bar.finish_and_clear();
        answer
    }

    /// Prints a report in the format that `--output` asks for. In JSON it begins with its time and its cluster.
    pub fn print<T: Serialize>(
        &self,
        report: &T,
        as_text: fn(&mut Screen, &T) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.write(&ReportWithOrigin { origin: self.origin.get(), report }, |screen| as_text(screen, report))
    }

    /// Prints Kubernetes objects in the format that `--output` asks for, with nothing added.
    pub fn print_manifest<T: Serialize>(
        &self,
        objects: &T,
        as_text: fn(&mut Screen, &T) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.write(objects, |screen| as_text(screen, objects))
    }

    fn write(
        &self,
        as_json: &impl Serialize,
        as_text: impl FnOnce(&mut Screen) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut screen = Screen::stdout();
        let outcome = match self.output {
            ReportFormat::Text => as_text(&mut screen),
            ReportFormat::Json => write_json(&mut screen.out, as_json),
        };
        written(outcome.and_then(|()| screen.out.flush()))
    }
}

impl Connection {
    fn options(&self) -> ConnectionOptions {
        ConnectionOptions {
            kubeconfig: self.kubeconfig.clone(),
            options: KubeConfigOptions {
                context: self.context.clone(),
                cluster: self.cluster.clone(),
                user: self.user.clone(),
            },
            impersonate: self.impersonate.clone(),
            impersonate_groups: self.as_group.clone(),
            request_timeout: if self.request_timeout.is_zero() { Duration::MAX } else { self.request_timeout },
        }
    }
}

/// Returns a command's exit status. What the command could not look at is not reported as clean, to a script either.
pub fn exit_status(has_findings: bool, gaps: &Gaps) -> ExitCode {
    match (has_findings, gaps.may_hide_findings()) {
        (true, _) => FOUND.into(),
        (false, true) => FAILED.into(),
        (false, false) => ExitCode::SUCCESS,
    }
}
