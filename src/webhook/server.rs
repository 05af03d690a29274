//! Serves HTTP/1.1 on a port, within limits on connections, headers and time.

use std::error::Error;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{interval, sleep, timeout};

use super::connections::{Activity, ConnectionLimits, Connections};
use super::http_response::HttpResponse;
use super::log;
use crate::tls::ServingCertificate;

/// An API server has at most 600 requests under way by default. Both ports together stay below 1,024 files.
const TLS_LIMITS: ConnectionLimits = ConnectionLimits { most: 768, grace: Duration::from_secs(1) };
/// A probe or a scrape sends its request as soon as it has connected, so it needs little grace.
const PLAIN_LIMITS: ConnectionLimits = ConnectionLimits { most: 128, grace: Duration::from_millis(50) };
/// The size of a connection's buffer, which a request's headers must fit in.
const LARGEST_HEADERS: usize = 16 << 10;
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);
/// How often idle connections are looked for.
const SWEEP: Duration = Duration::from_secs(5);
/// How long requests under way may take after the order to shut down.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(10);

/// What a port does with each request. It is boxed, so that the program has the code of a server only once.
#[derive(Clone)]
pub struct Routes(Arc<Respond>);

type Respond = dyn Fn(Request<Incoming>, Activity) -> BoxFuture<'static, HttpResponse> + Send + Sync;

impl Routes {
    /// Routes that call this function, which also gets the activity of the request's connection.
    pub fn new<Responded>(respond: impl Fn(Request<Incoming>, Activity) -> Responded + Send + Sync + 'static) -> Self
    where
        Responded: Future<Output = HttpResponse> + Send + 'static,
    {
        Self(Arc::new(move |request, activity| Box::pin(respond(request, activity))))
    }
}

/// Builds the runtime that serves reviews. It has one thread, which answers many times more reviews than an API server
/// can send. More would add the time to wake them to each review, and on a large node their memory.
pub fn server_runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

/// Serves a port until `shutdown` is ready, and then finishes the requests under way. Without a certificate it serves
/// plain HTTP.
pub async fn serve_port(
    listener: TcpListener,
    certificate: Option<ServingCertificate>,
    routes: Routes,
    shutdown: impl Future<Output = ()>,
) {
    let mut connections = Connections::new(if certificate.is_some() { TLS_LIMITS } else { PLAIN_LIMITS });
    let (graceful, mut sweep, mut shutdown) = (GracefulShutdown::new(), interval(SWEEP), pin!(shutdown));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = sweep.tick() => {
                connections.close_expired();
                continue;
            }
            () = &mut shutdown => break,
        };
        let (stream, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                log::failed_accept(&error);
                sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        let (peer, certificate) = (address.ip().to_canonical(), certificate.clone());
        let (routes, watcher) = (routes.clone(), graceful.watcher());
        let serve = async move |activity| {
            if let Err(error) = serve_connection(stream, certificate, routes, activity, watcher).await {
                log::closed_connection(peer, &error);
            }
        };
        connections.add(peer, serve).await;
    }
    drop(listener);
    let _ = timeout(LONGEST_SHUTDOWN, graceful.shutdown()).await;
}

/// Serves one connection. An error is a refusal of ours or of the client's, and not a client that merely went away.
async fn serve_connection(
    stream: TcpStream,
    certificate: Option<ServingCertificate>,
    routes: Routes,
    activity: Activity,
    watcher: Watcher,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let _ = stream.set_nodelay(true);
    let Some(certificate) = certificate else { return Ok(serve_http(stream, routes, activity, watcher).await?) };
    match timeout(LONGEST_HANDSHAKE, certificate.acceptor().accept(stream)).await {
        Ok(Ok(stream)) => Ok(serve_http(stream, routes, activity, watcher).await?),
        Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => Err(format!("TLS: {error}").into()),
        Ok(Err(_)) => Ok(()),
        Err(_) => Err(format!("no TLS handshake within {LONGEST_HANDSHAKE:?}").into()),
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Routes,
    activity: Activity,
    watcher: Watcher,
) -> hyper::Result<()> {
    let service = service_fn(move |request| {
        activity.touch();
        (routes.0)(request, activity.clone()).map(Ok::<_, !>)
    });
    // With `writev` an answer is not copied, and so keeps its room until it has been sent. No client of ours reads
    // the date, and the API server would parse it for each pod.
    let connection = http1::Builder::new()
        .auto_date_header(false)
        .max_buf_size(LARGEST_HEADERS)
        .writev(true)
        .serve_connection(TokioIo::new(stream), service);
    watcher.watch(connection).await.or_else(|error| if error.is_parse() { Err(error) } else { Ok(()) })
}
