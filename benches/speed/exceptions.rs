//! The time of a review under policies with more and more exceptions, up to the limits.

use std::fs;

use serde_json::{Value, json};

use crate::common::pods::{TOLERATING, policy};
use crate::common::server::Server;
use crate::common::yaml;
use crate::inputs::captured_review;
use crate::measure::{header, in_turns};

/// The exceptions of each policy, and the image patterns of each exception. None matches the pod.
const SIZES: [(usize, usize); 3] = [(0, 0), (128, 3), (128, 128)];

fn server((exceptions, patterns): (usize, usize)) -> Server {
    let exception = |team| {
        let images: Vec<_> = (0..patterns).map(|app| format!("registry.example.com/team-{team}/app-{app}:*")).collect();
        json!({"checks": ["stray-toleration"], "images": images})
    };
    let spec = json!({"exceptions": (0..exceptions).map(exception).collect::<Value>()});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, policy("p", &spec).to_string()).unwrap();
    Server::start(&["--policy", file.path().to_str().unwrap()])
}

pub fn run() {
    let servers = SIZES.map(server);
    let (clean, mut stray) = (captured_review("ml"), captured_review("ml"));
    let spec = &mut stray["request"]["object"]["spec"];
    spec["containers"] = json!([{"name": "app", "image": "registry.example.com/team-7/another-app:1.2.3"}]);
    spec["tolerations"] = yaml(TOLERATING)["tolerations"].take();
    header("`/audit` of | No exception, µs | 128 of 3 patterns | 128 of 128 patterns");
    for (what, review) in [("a pod that passes", clean.to_string()), ("a pod that is denied", stray.to_string())] {
        let times = in_turns(2000, servers.each_ref(), |server| assert!(server.post("/audit", &review).is_ok()));
        println!("| {what} | {} |", times.map(|time| format!("{:.0}", time * 1000.0)).join(" | "));
    }
}
