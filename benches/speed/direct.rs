//! Reviews per second, straight at the server, against the same server with a handler that does nothing.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use gpuveil::tls::LocalCertificate;
use serde_json::Value;

use crate::common::patched;
use crate::common::pods::review;
use crate::common::server::Server;
use crate::{common, is_installed, median, sized_pod};

const ROUNDS: usize = 3;

/// Reviews per second, and the 99th percentile as wrk prints it.
fn load(url: &str, review: &Value) -> (f64, String) {
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &script,
        format!("wrk.method = 'POST'\nwrk.headers['Content-Type'] = 'application/json'\nwrk.body = [==[{review}]==]"),
    )
    .unwrap();
    let report =
        common::run(Command::new("wrk").args(["-t1", "-c32", "-d4s", "--latency", url, "-s"]).arg(script.path()), "")
            .succeeded()
            .stdout;
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    let after = |label| report.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap().trim();
    (after("Requests/sec:").parse().unwrap(), after("99%").to_owned())
}

pub fn run() {
    if !is_installed("wrk") {
        return;
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let certificate = runtime.block_on(LocalCertificate::new(address.ip(), &Default::default())).unwrap();
    let idle = Router::new().route("/", post(async |_: Bytes| r#"{"response": {"allowed": true}}"#));
    runtime.spawn(gpuveil::webhook::serve_tls(listener, certificate.config, idle, Default::default()));

    println!(
        "\n| Review | Path | Reviews/s | p99 | Of a handler that does nothing | Peak memory |\n|---|---|---|---|---|---|"
    );
    for created in [
        serde_json::from_str(include_str!("../../examples/review.json")).unwrap(),
        review(&sized_pod("p", 20, 2000), None),
    ] {
        let server = Server::start(&[]);
        let mut changed = created.clone();
        changed["request"]["object"] =
            patched(&created["request"]["object"], &server.review("/mutate", &created)["patch"]);
        for (path, review) in [("/mutate", &created), ("/validate", &changed), ("/audit", &created)] {
            // Taking turns spreads a noisy neighbour over both.
            let mut rounds: Vec<_> = (0..ROUNDS)
                .map(|_| (load(&server.url(path), review), load(&format!("https://{address}/"), review).0))
                .collect();
            let idle_rate = median(rounds.iter().map(|(_, idle)| *idle).collect());
            rounds.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
            let ((rate, p99), _) = &rounds[ROUNDS / 2];
            let peak = server.process.peak_mebibytes();
            let (size, share) = (review.to_string().len() / 1000, 100.0 * rate / idle_rate);
            println!("| {size} kB | `{path}` | {rate:.0} | {p99} | {share:.0}% of {idle_rate:.0} | {peak:.1} MiB |");
        }
    }
}
