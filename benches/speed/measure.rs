//! Timing, load, and tables.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::Instant;

use serde_json::Value;

use crate::common;

pub fn header(columns: &str) {
    println!("\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

/// Each variant's median time in milliseconds. Taking turns spreads a noisy neighbour over them all, and the
/// order changes so that none always follows the same one.
pub fn in_turns<T, const N: usize>(rounds: usize, variants: [T; N], mut work: impl FnMut(&T)) -> [f64; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    let mut order: Vec<_> = (0..N).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        random.shuffle(&mut order);
        order.iter().for_each(|&index| samples[index].push(milliseconds(|| work(&variants[index]))));
    }
    samples.map(median)
}

/// Calls `work` with each number below `count`, from a few threads.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    const THREADS: usize = 8;
    thread::scope(|scope| {
        for first in 0..THREADS {
            let work = &work;
            scope.spawn(move || (first..count).step_by(THREADS).for_each(work));
        }
    });
}

pub struct Load {
    pub per_second: f64,
    pub p99_ms: f64,
}

/// wrk, with 32 connections over HTTP/1.1. A null review makes it a GET.
pub fn load(url: &str, review: &Value, seconds: u32, flags: &[&str]) -> Load {
    let script = tempfile::NamedTempFile::new().unwrap();
    let post =
        format!("wrk.method = 'POST'\nwrk.headers['Content-Type'] = 'application/json'\nwrk.body = [==[{review}]==]");
    let report = "done = function(_, latency) print('p99: ' .. latency:percentile(99) / 1000) end";
    fs::write(&script, format!("{}\n{report}", if review.is_null() { "" } else { &post })).unwrap();
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", "-c32", &format!("-d{seconds}s"), url]).args(flags).arg("-s").arg(script.path());
    let report = common::run(&mut wrk, "").succeeded().stdout;
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    let after = |label| report.lines().find_map(|line| line.strip_prefix(label)).unwrap().trim().parse().unwrap();
    Load { per_second: after("Requests/sec:"), p99_ms: after("p99:") }
}
