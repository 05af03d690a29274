//! Clients that do not finish what they start.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::server::Server;

pub fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

pub fn connect_with_tls(server: &Server) -> impl Read + Write + use<> {
    let certificate = fs::read(server.folder.path().join("tls.crt")).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(rustls::pki_types::pem::PemObject::from_pem_slice(&certificate).unwrap()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config =
        config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    let connection = rustls::ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    rustls::StreamOwned::new(connection, connect(server.port))
}

/// Sends the headers of a review, and none of its body.
pub fn announce(server: &Server, length: usize) -> impl Read + Write + use<> {
    let mut stream = connect_with_tls(server);
    write!(stream, "POST /mutate HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n").unwrap();
    stream
}

/// All that comes until the server closes the connection.
pub fn answer(mut stream: impl Read) -> String {
    let mut text = String::new();
    let outcome = stream.read_to_string(&mut text).map_err(|error| error.kind());
    assert_ne!(outcome, Err(std::io::ErrorKind::WouldBlock), "it was left open");
    text
}
