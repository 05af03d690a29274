//! The command `gpuveil serve`.

use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum_server::Handle;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use prometheus_client::registry::Registry;
use strum::VariantNames;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{Level, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::duration::parse_duration;
use super::policy_flag::PolicyArgument;
use crate::api_server::{connect, is_in_pod};
use crate::policy::{Mode, Policy};
use crate::tls::{LocalCertificate, Validity};
use crate::webhook::{ClusterCache, Evaluator, Webhook};
use crate::{tls, webhook};

const DRAIN: Duration = Duration::from_secs(10);

/// The arguments of `serve`.
#[derive(Args)]
pub struct ServeArguments {
    /// Where to serve reviews, over TLS [default: 127.0.0.1:8443; in a pod, 0.0.0.0:8443]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,

    /// Where to serve /healthz, /readyz and /metrics, over plain HTTP [default: nowhere; in a pod, 0.0.0.0:8080]
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,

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

/// Runs the server until it is told to end.
pub fn run(arguments: ServeArguments) -> anyhow::Result<()> {
    let policy = arguments.policy.load()?;
    // Libraries stay quiet: their debug lines can hold whole objects.
    let filter = Targets::new().with_target("gpuveil", arguments.log_level).with_default(Level::ERROR);
    let format = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(io::stderr);
    tracing_subscriber::registry().with(format).with(filter).init();
    webhook::server_runtime()?.block_on(serve(arguments, Arc::new(policy)))
}

async fn serve(arguments: ServeArguments, policy: Arc<Policy>) -> anyhow::Result<()> {
    let in_pod = is_in_pod();
    let host = if in_pod { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
    let listener = bind(arguments.listen.unwrap_or((host, 8443).into()), "--listen")?;
    let admin_address = arguments.admin_listen.or(in_pod.then(|| (host, 8080).into()));
    let admin_listener = admin_address.map(|address| bind(address, "--admin-listen")).transpose()?;
    let address = listener.local_addr()?;

    let mut registry = Registry::with_prefix("gpuveil");
    let validity = Validity::register(&mut registry);
    let client = connect(arguments.kubeconfig.as_deref()).await?;
    let (tls, saved_certificate) = match (arguments.tls_dir, arguments.ca_secret) {
        (Some(folder), _) => (tls::tls_from_folder(folder, validity.clone()).await?, None),
        (None, Some(secret)) => {
            let client = client.clone().context("--ca-secret needs a cluster: run in a pod, or give --kubeconfig")?;
            (tls::managed::start(client, secret, arguments.ca_lifetime, validity.clone()).await?, None)
        }
        (None, None) => {
            let local = LocalCertificate::new(address.ip(), &validity).await?;
            (local.config, save_certificate(&local.pem, address.port()))
        }
    };

    let standalone = client.is_none();
    let cluster = client
        .map(|client| Arc::new(ClusterCache::new(client, Arc::clone(&policy), arguments.default_mode, &mut registry)));
    let evaluator = cluster.clone().map_or(Evaluator::Standalone(policy), Evaluator::Cluster);
    let webhook = Webhook::new(evaluator, validity, registry);

    let handle = Handle::new();
    tokio::spawn(end_on_signal(handle.clone(), Arc::clone(&webhook), in_pod)?);
    let admin = admin_listener.as_ref().map(TcpListener::local_addr).transpose()?.map(tracing::field::display);
    info!(version = env!("CARGO_PKG_VERSION"), listen = %address, admin_listen = admin, saved_certificate, standalone, "serving");
    if standalone {
        print_invitation(address, saved_certificate.as_deref());
    }
    if let Some(listener) = admin_listener {
        tokio::spawn(webhook::serve_plain(listener, webhook::admin_routes(&webhook), Handle::new()));
    }
    let mut server = tokio::spawn(webhook::serve_tls(listener, tls, webhook::review_routes(&webhook), handle));
    // The watches stay on this thread, so that decoding a long list holds up no review.
    if let Some(cluster) = cluster {
        tokio::select! {
            outcome = &mut server => return Ok(outcome??),
            () = cluster.follow() => {}
        }
    }
    Ok(server.await??)
}

fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).with_context(|| format!("could not listen on {address} (choose another with {flag})"))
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

fn end_on_signal(
    handle: Handle<SocketAddr>,
    webhook: Arc<Webhook>,
    in_pod: bool,
) -> io::Result<impl Future<Output = ()>> {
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
        handle.graceful_shutdown(Some(DRAIN));
    })
}
