//! The server's memory: as reviews grow, in a burst of the largest, and over time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::common::control_plane::ADMIN;
use crate::common::install::{Installed, managed, route_to};
use crate::common::pods::{CPU_APP, GPU_APP, TOLERATING, pod};
use crate::common::server::Server;
use crate::inputs::{captured_review, node, node_name, review_in, sized_pod};
use crate::measure::{header, in_turns, load, median, milliseconds};

const SOAK: Duration = Duration::from_secs(300);

pub fn sizes() {
    header("Containers, variables | Size | `/mutate`, ms | `/validate` | An update's `/mutate` | Peak over idle, MiB");
    for (containers, variables) in [(20, 2000), (200, 20_000), (2000, 200_000), (1, 200_000), (10_000, 0)] {
        let server = Server::start(&[]);
        let idle = server.process.peak_mebibytes();
        let pod = sized_pod("p", containers, variables);
        let stored = crate::common::patched(&pod, &server.review("/mutate", &review_in("ml", &pod, None))["patch"]);
        let calls = [("/mutate", &pod, None), ("/validate", &stored, None), ("/mutate", &pod, Some(&stored))]
            .map(|(path, object, old)| (path, review_in("ml", object, old).to_string()));
        let size = calls[0].1.len() / 1000;
        let [mutate, validate, update] = in_turns(9, calls, |(path, text)| assert!(server.post(path, text).is_ok()));
        let peak = server.process.peak_mebibytes() - idle;
        println!("| {containers}, {variables} | {size} kB | {mutate:.1} | {validate:.1} | {update:.1} | {peak:.1} |");
    }
}

/// An update of 27 MB, as an API server sends one: it spells `<` in six bytes.
fn huge_review() -> String {
    let mut pod = sized_pod("p", 1, 0);
    pod["spec"]["containers"][0]["env"] = json!([{"name": "PADDING", "value": "<".repeat(2_250_000)}]);
    review_in("enforce", &pod, Some(&pod)).to_string().replace('<', "\\u003c")
}

pub fn burst() {
    let cluster = Installed::in_cluster();
    let (server, huge, ordinary) = (&cluster.server, huge_review(), captured_review("enforce").to_string());
    let time_ordinary = || milliseconds(|| assert!(server.post("/mutate", &ordinary).is_ok()));
    let before = median((0..1000).map(|_| time_ordinary()).collect());
    let is_over = AtomicBool::new(false);
    let (took, mut meanwhile) = thread::scope(|scope| {
        let meanwhile = scope.spawn(|| {
            let times = std::iter::repeat_with(time_ordinary).take_while(|_| !is_over.load(Ordering::Relaxed));
            times.take(1_000_000).collect::<Vec<_>>()
        });
        let send = |path| assert!(server.post(path, &huge).is_ok());
        let one_burst = |path| thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(move || send(path)))));
        let took = ["/mutate", "/validate", "/mutate"].map(|path| milliseconds(|| one_burst(path)));
        is_over.store(true, Ordering::Relaxed);
        (median(took.into()), meanwhile.join().unwrap())
    });
    meanwhile.sort_by(f64::total_cmp);
    let [middle, p99, longest] = [50, 99, 100].map(|percent| meanwhile[(meanwhile.len() - 1) * percent / 100]);
    header(
        "16 reviews at once, of | All answered in | Peak, MiB | Afterwards | Ordinary reviews before, ms | Meanwhile: median, p99, longest",
    );
    println!(
        "| {} MB | {:.1} s | {:.1} | {:.1} | {before:.2} | {middle:.2}, {p99:.1}, {longest:.0} |",
        huge.len() / 1_000_000,
        took / 1000.0,
        server.process.peak_mebibytes(),
        server.process.mebibytes(),
    );
}

/// With self-managed certificates, which rotate every 40 s here.
pub fn soak() {
    let (cluster, [server]) = managed(&["--ca-lifetime=1m"]);
    cluster.namespace("audit", "audit", "");
    route_to(&cluster, &server);
    header("Minutes of load | Reviews so far | Resident, MiB");
    let report = |minutes| {
        println!("| {minutes} | {} | {:.1} |", server.metric("gpuveil_reviews_total"), server.process.mebibytes())
    };
    report(0);
    let (start, mut number, mut minutes) = (Instant::now(), 0, 0);
    while start.elapsed() < SOAK {
        load(&server.url("/mutate"), &captured_review("enforce"), 1, &[]);
        load(&server.url("/validate"), &captured_review("enforce"), 1, &["-H", "Connection: close"]);
        for _ in 0..20 {
            number += 1;
            cluster.post("/api/v1/nodes", &node(number)).ok();
            let pinned = format!("nodeName: {}", node_name(number + 1));
            for (namespace, fields, status) in [
                ("enforce", [GPU_APP, ""], 201),
                ("audit", [CPU_APP, &pinned], 201),
                ("enforce", [CPU_APP, TOLERATING], 403),
            ] {
                assert_eq!(cluster.try_out(namespace, &pod(&format!("p{number}"), &fields)).status, status);
            }
            cluster.call(ADMIN, "DELETE", &format!("/api/v1/nodes/{}", node_name(number)), &Value::Null).ok();
        }
        if start.elapsed().as_secs() / 60 > minutes {
            minutes += 1;
            report(minutes);
        }
    }
}
