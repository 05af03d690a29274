//! A small HTTP/1.1 client, and certificates for it to trust.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use gpuveil::Routes;
use http_body_util::BodyExt;
use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

#[derive(Clone)]
pub struct Client(ureq::Agent);

#[derive(Debug)]
pub struct Reply {
    /// Zero if there was no answer.
    pub status: u16,
    pub text: String,
    /// Kubernetes' `Warning` headers, unquoted.
    pub warnings: Vec<String>,
}

impl Client {
    pub fn trusting(pem: &str) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&[Certificate::from_pem(pem.as_bytes()).unwrap()]))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let config = ureq::Agent::config_builder().tls_config(tls.build()).proxy(None).http_status_as_error(false);
        Self(config.timeout_global(Some(Duration::from_secs(60))).build().into())
    }

    pub fn call(&self, method: &str, url: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        let request = ureq::http::Request::builder().method(method).uri(url);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        match self.0.run(request.body(body.as_ref()).unwrap()) {
            Err(error) => Reply { status: 0, text: error.to_string(), warnings: Vec::new() },
            Ok(mut response) => {
                let warnings = response.headers().get_all("warning").iter();
                let warnings = warnings
                    .map(|header| serde_json::from_slice(&header.as_bytes()["299 - ".len()..]).unwrap())
                    .collect();
                let text = response.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap_or_default();
                Reply { status: response.status().as_u16(), text, warnings }
            }
        }
    }
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(self.is_ok(), "{self:?}");
        self.json()
    }

    /// The message of an API server's refusal.
    pub fn message(&self) -> String {
        self.json()["message"].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, part: &str) {
        assert_eq!(self.status, status, "{self:?}");
        super::assert_contains(&self.message(), part);
    }
}

/// Routes for gpuveil's own server, which answer each path and body with the JSON that a function gives.
pub fn json_routes(answer: impl Fn(&str, &str) -> String + Copy + Send + Sync + 'static) -> Routes {
    Routes::new(move |request, _| async move {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_or_default(|body| body.to_bytes());
        gpuveil::json_response(answer(head.uri.path(), str::from_utf8(&body).unwrap()))
    })
}

/// Writes `tls.crt` and `tls.key`, for loopback and for the chart's Service, and returns the certificate.
pub fn write_certificate(folder: &Path) -> String {
    let names = ["127.0.0.1", "localhost", "gpuveil.gpuveil-system.svc"].map(String::from);
    let made = rcgen::generate_simple_self_signed(names).unwrap();
    fs::write(folder.join("tls.key"), made.signing_key.serialize_pem()).unwrap();
    fs::write(folder.join("tls.crt"), made.cert.pem()).unwrap();
    made.cert.pem()
}

/// Below the range that outgoing connections use, so that it is still free when its server starts.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 12_000 + (std::process::id() % 40) as u16 * 400;
    let mut ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed)).take(1000);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("no free port")
}
