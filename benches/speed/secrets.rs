//! A burst of GPU pods that take a Secret, against the same pods without, in a namespace of many Secrets.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::common::install::Installed;
use crate::common::pods::{GPU_APP, pod, taking};
use crate::measure::{header, in_parallel, median, milliseconds};

const SECRETS: usize = 2000;
/// Longer than the server keeps an answer, so that each burst pays for a probe.
const PAUSE: Duration = Duration::from_secs(11);

pub fn run() {
    let cluster = Installed::in_cluster();
    in_parallel(SECRETS, |number| {
        let secret = json!({"metadata": {"name": format!("s{number}")}, "stringData": {"TOKEN": "x".repeat(1000)}});
        cluster.post("/api/v1/namespaces/enforce/secrets", &secret).ok();
    });
    header(&format!("Pods, each with its own of {SECRETS} Secrets | No `envFrom`, ms | With it | Ratio"));
    for pods in [1, 100, 500] {
        let burst = |takes_secret: bool| {
            milliseconds(|| {
                in_parallel(pods, |number| {
                    let source = format!("{{secretRef: {{name: s{number}}}}}");
                    let pod = if takes_secret { taking(&source) } else { pod("p", &[GPU_APP]) };
                    cluster.try_out("enforce", &pod).ok();
                })
            })
        };
        let rounds = (0..3).map(|_| {
            thread::sleep(PAUSE);
            (burst(false), burst(true))
        });
        let (without, with): (Vec<_>, Vec<_>) = rounds.unzip();
        let (without, with) = (median(without), median(with));
        println!("| {pods} | {without:.0} | {with:.0} | {:.2} |", with / without);
    }
}
