//! Learns whether a Secret holds NVIDIA_VISIBLE_DEVICES, with no right to read it.
//!
//! The server creates an Event as a dry run. The chart's policy `gpuveil-secret-probe` judges that Event against every
//! Secret of its namespace, and answers in warnings. It also answers when it finds nothing, so that a missing policy is
//! not taken for a clean Secret.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::live_reader::LiveReader;
use crate::api_server::{DryRun, dry_run};

/// How long an answer is kept while its namespace enforces. The guard `envKey` keeps a clean one true.
const MEMORY: Duration = Duration::from_secs(10);
/// How long a probe may take. It outlives the review that started it, so that a retry finds its answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// The most probes and answers that are kept.
const MOST_PROBES: usize = 4096;

const POLICY: &str = "ValidatingAdmissionPolicy 'gpuveil-secret-probe'";
/// The policy's two messages.
const CHECKED: &str = ": checked";
const HOLDS_KEY: &str = ": holds the key";
/// The API server's words when the namespace has no Secret to judge the Event against.
const NO_SECRETS: &str = "no params found";

/// Whether the key was found, or why the probe got no answer.
type ProbeOutcome = Result<bool, Arc<str>>;

/// A probe that many reviews can wait for. It gives its outcome, and until when that may be used again.
type Probe = Shared<BoxFuture<'static, (ProbeOutcome, Instant)>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct ProbeQuery {
    namespace: String,
    /// An empty name asks about all Secrets of the namespace.
    secret: String,
    is_enforced: bool,
}

/// The probes that are in flight, and the answers that still hold.
pub struct SecretProbes {
    reader: Arc<LiveReader>,
    probes: Mutex<HashMap<ProbeQuery, Probe>>,
}

impl SecretProbes {
    /// Starts with no probe in flight.
    pub fn new(reader: Arc<LiveReader>) -> Self {
        Self { reader, probes: Mutex::default() }
    }

    /// Whether a Secret holds the variable. A probe costs the same for one Secret as for all of a namespace, and nearly
    /// always none holds the key. So one probe serves all pods of a namespace, and a Secret is asked about by name only
    /// if that finds the key.
    pub async fn holds_variable(&self, namespace: &str, secret: &str, is_enforced: bool) -> ProbeOutcome {
        let query = |secret: &str| ProbeQuery { namespace: namespace.into(), secret: secret.into(), is_enforced };
        Ok(self.ask(query("")).await? && self.ask(query(secret)).await?)
    }

    async fn ask(&self, query: ProbeQuery) -> ProbeOutcome {
        let probe = {
            let mut probes = self.probes.lock();
            let is_usable = |probe: &Probe| probe.peek().is_none_or(|(_, expiry)| Instant::now() < *expiry);
            match probes.get(&query).filter(|probe| is_usable(probe)) {
                Some(probe) => probe.clone(),
                None => {
                    probes.retain(|_, probe| is_usable(probe));
                    if probes.len() >= MOST_PROBES {
                        return Err("too many Secrets are being probed".into());
                    }
                    let probe = probe_and_date(Arc::clone(&self.reader), query.clone()).boxed().shared();
                    tokio::spawn(probe.clone());
                    probes.insert(query, probe.clone());
                    probe
                }
            }
        };
        probe.await.0
    }
}

async fn probe_and_date(reader: Arc<LiveReader>, query: ProbeQuery) -> (ProbeOutcome, Instant) {
    let outcome = timeout(PATIENCE, probe(&reader, &query)).await.unwrap_or_else(|late| Err(late.to_string().into()));
    // An answer that denies a pod is not kept, so that deleting the key helps at once.
    let may_be_kept = query.is_enforced && outcome.as_ref().is_ok_and(|holds| !holds || query.secret.is_empty());
    (outcome, Instant::now() + if may_be_kept { MEMORY } else { Duration::ZERO })
}

async fn probe(reader: &LiveReader, ProbeQuery { namespace, secret, .. }: &ProbeQuery) -> ProbeOutcome {
    let event = json!({
        "metadata": {"name": "gpuveil-secret-probe", "labels": {"gpuveil.io/probe": "secret"}},
        "involvedObject": {"kind": "Secret", "namespace": namespace, "name": secret},
    });
    let path = format!("/api/v1/namespaces/{namespace}/events");
    let answer = async {
        let decode = |head: &http::response::Parts, body: &[u8]| DryRun::read(&head.headers, body);
        reader.send(namespace, dry_run::request(&path, &event)?, PATIENCE, decode).await
    };
    interpret(&answer.await.map_err(|error| Arc::from(error.to_string()))?)
}

/// Reads a probe's answer. The warnings count even if the Event was then refused, as a quota can do.
fn interpret(DryRun { body, warnings }: &DryRun) -> ProbeOutcome {
    let refusal = body["message"].as_str().filter(|_| body["kind"] == "Status").unwrap_or_default();
    let ours = || warnings.iter().filter(|warning| warning.contains(POLICY));
    if let Some(error) = ours().find(|warning| !warning.ends_with(CHECKED) && !warning.ends_with(HOLDS_KEY)) {
        Err(error.as_str().into())
    } else if ours().next().is_some() {
        Ok(ours().any(|warning| warning.ends_with(HOLDS_KEY)))
    } else if refusal.contains(POLICY) && refusal.contains(NO_SECRETS) {
        Ok(false)
    } else if refusal.is_empty() {
        Err(format!("the {POLICY} did not answer; run helm upgrade for the chart again").into())
    } else {
        Err(refusal.into())
    }
}
