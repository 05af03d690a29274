//! The listeners and their time limits.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use axum::Router;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{Handle, Server};
use tokio::runtime::{Builder, Runtime};

/// How long a connection may be idle. hyper's header timeout also closes idle connections. It must outlast the API
/// server's own 90 seconds, or a call would now and then meet a connection that we are just closing.
const IDLE: Duration = Duration::from_secs(120);
/// How long a new connection may wait for its first request. The API server dials connections that it then keeps in its
/// pool unused, so this is no shorter.
const FIRST_REQUEST: Duration = IDLE;

/// Builds the runtime that serves reviews. It has one thread, which answers many times more reviews than an API server
/// can send. More would add the time to wake them to each review, and on a large node their memory.
pub fn server_runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

/// Serves HTTP/1.1, which the API server speaks to a Service, and HTTP/2, until the handle ends it.
pub async fn serve_tls(
    listener: TcpListener,
    tls: RustlsConfig,
    routes: Router,
    handle: Handle<SocketAddr>,
) -> io::Result<()> {
    let acceptor = RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new());
    server(listener, handle)?.acceptor(acceptor).serve(routes.into_make_service()).await
}

/// Serves plain HTTP until the handle ends it.
pub async fn serve_plain(listener: TcpListener, routes: Router, handle: Handle<SocketAddr>) -> io::Result<()> {
    server(listener, handle)?.serve(routes.into_make_service()).await
}

fn server(listener: TcpListener, handle: Handle<SocketAddr>) -> io::Result<Server<SocketAddr>> {
    let mut server = axum_server::from_tcp(listener)?.handle(handle).first_request_timeout(FIRST_REQUEST);
    server.http_builder().http1().header_read_timeout(IDLE);
    Ok(server)
}
