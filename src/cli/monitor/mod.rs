//! The command `gpuveil monitor`.

mod metrics;

use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::Args;
use prometheus_client::registry::Registry;
use tracing::{Level, error, info, warn};

use super::cluster::{ClusterArguments, DefaultScope};
use super::daemon::{BackgroundTasks, ending_signal, start_logging};
use super::duration::parse_duration;
use super::output::FAILED;
use crate::api_server::is_in_pod;
use crate::diagnose::Options;
use crate::diagnose::doctor::run_monitor_pass;
use crate::webhook::{ListenAddress, serve_port};
use metrics::MonitorMetrics;

const USUAL_PORT: u16 = 8080;
/// The longest wait after a pass that failed.
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(60);

const EXAMPLES: &str = "\
Examples:
  gpuveil monitor                  then: curl 127.0.0.1:8080/metrics
  gpuveil monitor --interval 1m    read the cluster every minute";

/// The arguments of `monitor`. It prints no report, so it has no use for `--output`.
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |flag| flag.hide(true)))]
pub struct MonitorArguments {
    /// Where to serve /metrics and /healthz, over plain HTTP [default: 127.0.0.1:8080; in a pod, :8080, which is all addresses]
    #[arg(long, value_name = "ADDR")]
    listen: Option<ListenAddress>,

    /// How long to wait after each pass over the cluster
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = interval)]
    interval: Duration,

    #[command(flatten)]
    cluster: ClusterArguments,
}

fn interval(text: &str) -> anyhow::Result<Duration> {
    let interval = parse_duration(text)?;
    ensure!((Duration::from_secs(1)..=Duration::from_hours(24)).contains(&interval), "give 1s to 24h");
    Ok(interval)
}

/// Runs until it is told to end.
pub fn run(arguments: &MonitorArguments) -> anyhow::Result<ExitCode> {
    let mut registry = Registry::with_prefix("gpuveil");
    let _log = start_logging(Level::INFO, &mut registry);
    arguments.cluster.ask(DefaultScope::AllNamespaces, async |options| Ok(serve(arguments, options, registry).await))?
}

async fn serve(arguments: &MonitorArguments, options: &Options, mut registry: Registry) -> anyhow::Result<ExitCode> {
    let loopback = ListenAddress::One((Ipv4Addr::LOCALHOST, USUAL_PORT).into());
    let address = arguments.listen.unwrap_or(if is_in_pod() { ListenAddress::All(USUAL_PORT) } else { loopback });
    let listener =
        address.bind().with_context(|| format!("could not listen on {address} (choose another with --listen)"))?;
    let ending = ending_signal()?;
    info!(version = env!("CARGO_PKG_VERSION"), listen = %listener.local_addr()?, "monitoring");

    let metrics = MonitorMetrics::register(&mut registry, arguments.interval);
    let mut tasks = BackgroundTasks::default();
    tasks.spawn("the metrics port", serve_port(listener, None, metrics::routes(registry), std::future::pending()));
    let passes = async {
        loop {
            let has_finished = make_pass(options, &metrics).await;
            tokio::time::sleep(arguments.interval.min(if has_finished { Duration::MAX } else { LONGEST_RETRY_DELAY }))
                .await;
        }
    };
    tokio::select! {
        () = ending => Ok(ExitCode::SUCCESS),
        never = passes => never,
        cause = tasks.first_failure() => {
            error!(cause, "exiting");
            Ok(FAILED.into())
        }
    }
}

/// Makes one pass, and returns whether it came to its end. One that does not leaves the last results standing.
async fn make_pass(options: &Options, metrics: &MonitorMetrics) -> bool {
    let start = Instant::now();
    let pass = match run_monitor_pass(options).await {
        Ok(pass) => pass,
        Err(error) => {
            metrics.count_failure();
            error!(%error, "the pass failed");
            return false;
        }
    };
    pass.not_seen.iter().for_each(|gap| warn!(cause = gap.message, "the pass is not whole"));
    pass.faults.iter().for_each(|fault| warn!(fault = %fault.id, cause = fault.cause, fix = fault.fix, "fault"));
    let (duration, faults) = (start.elapsed(), pass.faults.len());
    let leaking_containers: u64 = pass.leaking_containers.values().flat_map(|counts| counts.values()).sum();
    metrics.publish(pass, duration);
    info!(seconds = duration.as_secs_f64(), leaking_containers, faults, "finished a pass");
    true
}
