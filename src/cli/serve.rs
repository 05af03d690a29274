//! The command `gpuveil serve`.

use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use prometheus_client::registry::Registry;
use strum::VariantNames;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{Level, error, info, warn};

use super::daemon::{BackgroundTasks, start_logging};
use super::duration::parse_duration;
use super::output::FAILED;
use super::policy_flag::PolicyArgument;
use crate::api_server::{ApiClient, connect, is_in_pod};
use crate::policy::{Mode, Policy};
use crate::tls::{LocalCertificate, ServingCertificate, Validity};
use crate::webhook::{ClusterCache, Evaluator, ListenAddress, Webhook};
use crate::{tls, webhook};

/// The arguments of `serve`.
#[derive(Args)]
pub struct ServeArguments {
    /// Where to serve reviews, over TLS [default: 127.0.0.1:8443; in a pod, :8443, which is all IPv4 and IPv6 addresses]
    #[arg(long, value_name = "ADDR")]
    listen: Option<ListenAddress>,

    /// Where to serve /healthz, /readyz and /metrics, over plain HTTP [default: nowhere; in a pod, :8080]
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<ListenAddress>,

    /// A folder with tls.crt and tls.key, reloaded when they change [default: make a certificate for localhost]
    #[arg(long, value_name = "DIR")]
    tls_dir: Option<PathBuf>,

    /// Manage certificates for the Service gpuveil: keep CAs in this Secret, and the caBundle right
    #[arg(long, value_name = "NAME", conflicts_with = "tls_dir")]
    ca_secret: Option<String>,

    /// How long each CA in that Secret is valid. It is replaced after two thirds of that
    #[arg(long, value_name = "DURATION", default_value = "365d", value_parser = ca_lifetime, requires = "ca_secret")]
    ca_lifetime: time::Duration,

    /// The cluster to take policies and facts from [default: none; in a pod, its own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    #[command(flatten)]
    policy: PolicyArgument,

    /// The chart's defaultMode. It saves a look-up for each pod of an unlabelled namespace
    #[arg(
        long,
        value_name = "MODE",
        default_value = "disabled",
        value_parser = PossibleValuesParser::new(Mode::VARIANTS).try_map(|mode| mode.parse::<Mode>())
    )]
    default_mode: Mode,

    /// error, warn, info, or debug, which logs every review
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

fn ca_lifetime(text: &str) -> anyhow::Result<time::Duration> {
    let lifetime = parse_duration(text)?.try_into()?;
    ensure!((time::Duration::MINUTE..=time::Duration::days(3650)).contains(&lifetime), "give 1m to 3650d");
    Ok(lifetime)
}

/// Runs the server until it is told to end, or one of its tasks fails.
pub fn run(arguments: ServeArguments) -> anyhow::Result<ExitCode> {
    let policy = arguments.policy.load()?;
    let mut registry = Registry::with_prefix("gpuveil");
    let _log = start_logging(arguments.log_level, &mut registry);
    if let Err(error) = webhook::raise_file_limit() {
        warn!(%error, "could not raise the limit on open files");
    }
    webhook::server_runtime()?.block_on(serve(arguments, Arc::new(policy), registry))
}

async fn serve(arguments: ServeArguments, policy: Arc<Policy>, mut registry: Registry) -> anyhow::Result<ExitCode> {
    let in_pod = is_in_pod();
    let usual = if in_pod { ListenAddress::All(8443) } else { ListenAddress::One((Ipv4Addr::LOCALHOST, 8443).into()) };
    let listener = bind(arguments.listen.unwrap_or(usual), "--listen")?;
    let admin_address = arguments.admin_listen.or(in_pod.then_some(ListenAddress::All(8080)));
    let admin_listener = admin_address.map(|address| bind(address, "--admin-listen")).transpose()?;
    let address = listener.local_addr()?;

    let mut tasks = BackgroundTasks::default();
    let validity = Validity::register(&mut registry);
    let client = connect(arguments.kubeconfig.as_deref()).await?;
    let (certificate, saved_certificate) =
        certificate(&arguments, client.clone(), address, &validity, &mut tasks).await?;

    let standalone = client.is_none();
    let cluster =
        client.map(|client| ClusterCache::new(client, Arc::clone(&policy), arguments.default_mode, &mut registry));
    let cluster = cluster.transpose()?.map(Arc::new);
    let evaluator = cluster.clone().map_or(Evaluator::Standalone(policy), Evaluator::Cluster);
    let webhook = Webhook::new(evaluator, validity, registry);

    let shutdown = shutdown_signal(Arc::clone(&webhook), in_pod)?;
    let admin = admin_listener.as_ref().map(TcpListener::local_addr).transpose()?.map(tracing::field::display);
    info!(version = env!("CARGO_PKG_VERSION"), listen = %address, admin_listen = admin, saved_certificate, standalone, "serving");
    if standalone {
        print_invitation(address, saved_certificate.as_deref());
    }
    if let Some(listener) = admin_listener {
        let routes = webhook::admin_routes(&webhook);
        tasks.spawn("the metrics port", webhook::serve_port(listener, None, routes, std::future::pending()));
    }
    let routes = webhook::review_routes(&webhook);
    let reviews = tokio::spawn(webhook::serve_port(listener, Some(certificate), routes, shutdown));
    // The watches stay on this thread, so that decoding a long list holds up no review.
    let watches = async {
        match cluster {
            Some(cluster) => cluster.follow().await,
            None => std::future::pending().await,
        }
    };
    let cause = tokio::select! {
        outcome = reviews => match outcome {
            Ok(()) => return Ok(ExitCode::SUCCESS),
            Err(error) => format!("the port for reviews has failed: {error}"),
        },
        () = watches => "the watches have ended".to_owned(),
        cause = tasks.first_failure() => cause,
    };
    error!(cause, "exiting");
    Ok(ExitCode::from(FAILED))
}

/// Returns the certificate to serve, and the path at which a local one was saved for clients.
async fn certificate(
    arguments: &ServeArguments,
    client: Option<ApiClient>,
    address: SocketAddr,
    validity: &Validity,
    tasks: &mut BackgroundTasks,
) -> anyhow::Result<(ServingCertificate, Option<String>)> {
    if let Some(folder) = arguments.tls_dir.clone() {
        let (certificate, reload) = tls::tls_from_folder(folder, validity.clone()).await?;
        tasks.spawn("the reloading of the certificate", reload);
        Ok((certificate, None))
    } else if let Some(secret) = arguments.ca_secret.clone() {
        let client = client.context("--ca-secret needs a cluster: run in a pod, or give --kubeconfig")?;
        let (certificate, renew) =
            tls::managed::managed_certificate(client, secret, arguments.ca_lifetime, validity.clone())?;
        tasks.spawn("the renewal of certificates", renew);
        Ok((certificate, None))
    } else {
        let local = LocalCertificate::new(address.ip(), validity)?;
        Ok((local.served, save_certificate(&local.pem, address.port())))
    }
}

fn bind(address: ListenAddress, flag: &str) -> anyhow::Result<TcpListener> {
    address.bind().with_context(|| format!("could not listen on {address} (choose another with {flag})"))
}

/// Saves the certificate for clients, and returns its path. The file is named by the port, so that two servers in one
/// folder keep their own.
fn save_certificate(pem: &str, port: u16) -> Option<String> {
    let path = format!("certs/localhost-{port}.crt");
    let saved = fs::create_dir_all("certs").and_then(|()| fs::write(&path, pem));
    saved.inspect_err(|error| warn!(path, %error, "could not save the certificate for clients")).ok().map(|()| path)
}

fn print_invitation(mut address: SocketAddr, certificate: Option<&str>) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let trust = certificate.map_or("--insecure".into(), |path| format!("--cacert {path}"));
    let _ = writeln!(
        io::stdout(),
        "gpuveil is standing alone, with no cluster. Try it from the project's folder:\n\n  \
         curl -sS {trust} -H 'Content-Type: application/json' -d @examples/review.json https://{address}/mutate\n\n\
         The patch comes back in base64. For the same in words, put /audit in place of /mutate."
    );
}

/// Returns a future that is ready when the server should stop taking connections.
fn shutdown_signal(webhook: Arc<Webhook>, in_pod: bool) -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => if in_pod {
                info!("serving until calls stop coming");
                webhook.drain.wait_until_unused().await;
            },
            _ = interrupt.recv() => {}
        }
        info!("shutting down");
    })
}
