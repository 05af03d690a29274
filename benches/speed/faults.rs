//! Five minutes of steady creates, through faults in a seeded order, with the server capped at the chart's memory limit.
//! It fails if a pod is admitted wrongly, if one fails while the API server is up, or if the server ends.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use serde_json::{Value, json};

use crate::common::control_plane::pods;
use crate::common::http::Reply;
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, NVD, TOLERATING, pod, taking, values};
use crate::common::raw::{announce, connect, connect_with_tls};
use crate::common::relay::Relay;
use crate::common::server::Server;
use crate::common::{eventually, items};
use crate::inputs::sized_pod;
use crate::measure::header;

const LENGTH: Duration = Duration::from_secs(300);
const CREATORS: u64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Pause,
    Restart,
    SilentConnections,
    PolicyEdits,
    LargeConfigMaps,
    SlowClients,
}

struct Soak {
    /// A restart needs the control plane for itself, so creates use a client of their own.
    cluster: RwLock<Installed>,
    server: Server,
    relay: Relay,
    /// This is odd while the API server is away, and grows with each change.
    outages: AtomicUsize,
    start: Instant,
}

#[derive(Default)]
struct Outcomes {
    right: usize,
    failed_in_outage: usize,
    wrong: Vec<String>,
}

pub fn run() {
    gpuveil::raise_file_limit().unwrap();
    let seed = std::env::var("GPUVEIL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut cluster = Installed::in_cluster();
    let (server, relay) = cluster.relayed_replica();
    server.process.cap_memory();
    cluster.route_to(&server);
    cluster.server.process.stop();
    // These are written before the namespace opts in, so that no guard refuses the key.
    for number in 0..8 {
        let large = json!({"metadata": {"name": format!("large-{number}")}, "data": {"A": "<".repeat(1_000_000)}});
        cluster.post("/api/v1/namespaces/plain/configmaps", &large).ok();
    }
    cluster
        .post("/api/v1/namespaces/plain/configmaps", &json!({"metadata": {"name": "leak"}, "data": {NVD: "all"}}))
        .ok();
    cluster.patch("/api/v1/namespaces/plain", "metadata: {labels: {gpuveil.io/mode: enforce}}").ok();
    eventually(403, || cluster.try_out("plain", &pod("p", &[CPU_APP, TOLERATING])).status);

    let (url, client) = (cluster.url(&format!("{}?dryRun=All", pods("plain"))), cluster.client.clone());
    let headers = [("authorization", "Bearer admin"), ("content-type", "application/json")];
    let create = |pod: &Value| client.call("POST", &url, &headers, pod.to_string());
    let mut soak = Soak { cluster: cluster.into(), server, relay, outages: 0.into(), start: Instant::now() };
    let (faults, outcomes) = thread::scope(|scope| {
        let (soak, create) = (&soak, &create);
        let creators: Vec<_> =
            (0..CREATORS).map(|number| scope.spawn(move || soak.keep_creating(seed + number, create))).collect();
        (
            soak.cause_faults(seed, create),
            creators.into_iter().map(|creator| creator.join().unwrap()).collect::<Vec<_>>(),
        )
    });

    let wrong: Vec<_> = outcomes.iter().flat_map(|outcomes| &outcomes.wrong).collect();
    let sum = |count: fn(&Outcomes) -> usize| outcomes.iter().map(count).sum::<usize>();
    assert!(soak.server.process.child.try_wait().unwrap().is_none(), "the server has ended");
    header("Faults | Pods judged rightly | Failed while the API server was away | Wrong | Peak, MiB");
    let (right, failed, peak) =
        (sum(|all| all.right), sum(|all| all.failed_in_outage), soak.server.process.peak_mebibytes());
    println!("| {faults:?} | {right} | {failed} | {} | {peak:.1} |", wrong.len());
    assert!(wrong.is_empty() && right > 1000, "{:#?}", &wrong[..wrong.len().min(5)]);
}

impl Soak {
    fn keep_creating(&self, seed: u64, create: impl Fn(&Value) -> Reply) -> Outcomes {
        // Each pod comes with the check that must deny it, if any.
        let kinds = [
            (pod("p", &[CPU_APP]), ""),
            (pod("p", &[CPU_APP, "tolerations: [{operator: Exists}]"]), ""),
            (sized_pod("p", 20, 2000), ""),
            (taking("{configMapRef: {name: absent}}, {secretRef: {name: absent}}"), ""),
            (taking("{configMapRef: {name: leak}}"), "[env-from-override]"),
            (pod("p", &[CPU_APP, TOLERATING]), "[stray-toleration]"),
        ];
        let (mut random, mut outcomes) = (fastrand::Rng::with_seed(seed), Outcomes::default());
        while self.start.elapsed() < LENGTH {
            let ((pod, denial), outages) = (random.choice(&kinds).unwrap(), self.outages.load(Ordering::SeqCst));
            let reply = create(pod);
            let was_up = outages % 2 == 0 && outages == self.outages.load(Ordering::SeqCst);
            match (reply.is_ok(), denial.is_empty()) {
                (true, true) if sees_only_its_gpus(&reply.json()) => outcomes.right += 1,
                (false, false) if reply.text.contains(denial) => outcomes.right += 1,
                (false, _) if !was_up => outcomes.failed_in_outage += 1,
                _ => outcomes.wrong.push(format!("after {:?}: {:.400}", self.start.elapsed(), reply.text)),
            }
            thread::sleep(Duration::from_millis(40));
        }
        outcomes
    }

    /// Causes every fault in turn, in a new order each round, and returns how often.
    fn cause_faults(&self, seed: u64, create: &(impl Fn(&Value) -> Reply + Sync)) -> BTreeMap<Fault, usize> {
        use Fault::*;
        let (mut random, mut counts) = (fastrand::Rng::with_seed(seed), BTreeMap::new());
        let mut faults = [Pause, Restart, SilentConnections, PolicyEdits, LargeConfigMaps, SlowClients];
        // The slow clients stay through the other faults, until the next ones replace them.
        let mut slow_clients = Vec::new();
        while self.start.elapsed() < LENGTH {
            random.shuffle(&mut faults);
            for fault in faults.into_iter().take_while(|_| self.start.elapsed() < LENGTH) {
                *counts.entry(fault).or_default() += 1;
                match fault {
                    Pause => self.outage(|cluster| {
                        cluster.api_server.signal("STOP");
                        thread::sleep(Duration::from_secs(random.u64(2..14)));
                        cluster.api_server.signal("CONT");
                    }),
                    Restart => self.outage(|cluster| cluster.plane.api_server.restart()),
                    SilentConnections => self.relay.silence_open_connections(),
                    PolicyEdits => (0..20).for_each(|_| {
                        self.cluster.read().set_policy("default", &format!("setCudaVisibleDevices: {}", random.bool()));
                        thread::sleep(Duration::from_millis(200));
                    }),
                    LargeConfigMaps => {
                        let sources: Vec<_> =
                            (0..8).map(|n| format!("{{configMapRef: {{name: large-{n}}}}}")).collect();
                        let pod = taking(&sources.join(", "));
                        thread::scope(|scope| (0..50).for_each(|_| drop(scope.spawn(|| create(&pod).ok()))));
                    }
                    SlowClients => drop(std::mem::replace(&mut slow_clients, self.slow_clients())),
                }
                thread::sleep(Duration::from_millis(random.u64(..6000)));
            }
        }
        counts
    }

    fn outage(&self, cause: impl FnOnce(&mut Installed)) {
        self.outages.fetch_add(1, Ordering::SeqCst);
        cause(&mut self.cluster.write());
        self.cluster.read().wait_until_ready();
        self.outages.fetch_add(1, Ordering::SeqCst);
    }

    /// Clients that send nothing, half of their headers, or a part of a body.
    fn slow_clients(&self) -> Vec<Box<dyn Write>> {
        let client = |number: usize| -> (Box<dyn Write>, usize) {
            match number % 40 {
                0 => (Box::new(announce(&self.server, 1 << 20)), 100_000),
                1..10 => (Box::new(announce(&self.server, 64_000)), 60_000),
                10..20 => (Box::new(connect_with_tls(&self.server)), 15_000),
                _ => (Box::new(connect(self.server.admin_port)), 0),
            }
        };
        let clients = (0..2000).map(client).map(|(mut stream, bytes)| {
            let _ = stream.write_all(&vec![b'A'; bytes]);
            stream
        });
        clients.collect()
    }
}

fn sees_only_its_gpus(pod: &Value) -> bool {
    items(&pod["spec"]["containers"]).iter().all(|container| {
        let has_gpu = container["resources"]["limits"]["nvidia.com/gpu"].is_string();
        values(container, NVD) == if has_gpu { &[][..] } else { &["void"] }
    })
}
