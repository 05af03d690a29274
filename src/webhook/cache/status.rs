//! The status of each policy. Every replica writes it: they reach the same answer, so no
//! leader is needed.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::stores::{ObservedStatus, Policies, READY};
use crate::api_server::ApiClient;
use crate::gpu::{Facts, placement};
use crate::policy::{DecodedPolicy, ExpiryState, GpuPolicy, Policy, ResolvedPolicy};

/// The pause after a write. It lets our own write come back through the watch, and paces replicas that disagree during
/// an upgrade.
const SETTLE: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);
/// How often statuses are worked out with no policy or class having changed, since they also depend on the nodes and
/// the time.
const RECHECK: Duration = Duration::from_secs(5);

/// Writes each policy's status whenever it becomes untrue, for ever.
pub async fn keep_statuses(client: &ApiClient, is_due: &Notify, untrue: impl Fn() -> Vec<(String, Value)>) {
    loop {
        let _ = timeout(RECHECK, is_due.notified()).await;
        let mut pause = SETTLE;
        for (name, status) in untrue() {
            let (api, patch) = (Api::<GpuPolicy>::all(client.current()), Patch::Merge(json!({"status": status})));
            if let Err(error) = client.within(PATIENCE, api.patch_status(&name, &PatchParams::default(), &patch)).await
            {
                warn!(policy = name, %error, "could not write the policy's status");
                pause = PATIENCE;
            }
        }
        sleep(pause).await;
    }
}

/// The right status of each policy whose stored one differs.
pub fn untrue_statuses(policies: &Policies, facts: Facts) -> Vec<(String, Value)> {
    let statuses = policies.set.declared().filter_map(|(name, decoded)| {
        let stored = policies.statuses.get(name)?;
        let ready = ready_condition(stored, decoded, policies.set.get(name), facts);
        let expiry = decoded.as_ref().ok().and_then(|declared| expiry(&declared.policy, facts));
        (stored.ready.as_ref() != Some(&ready) || stored.expiry != expiry)
            .then(|| (name.to_owned(), json!({"conditions": [ready], "expiry": expiry})))
    });
    statuses.collect()
}

fn expiry(policy: &Policy, facts: Facts) -> Option<String> {
    let counts = [(ExpiryState::RunOut, "run out"), (ExpiryState::EndsSoon, "within a week")].map(|(state, words)| {
        let count = policy.permissions().filter(|(.., permission)| permission.state(facts.now) == state).count();
        (count > 0).then(|| format!("{count} {words}"))
    });
    counts.into_iter().flatten().reduce(|first, second| format!("{first}, {second}"))
}

fn ready_condition(
    stored: &ObservedStatus,
    decoded: &DecodedPolicy,
    resolved: ResolvedPolicy,
    facts: Facts,
) -> Condition {
    const REFUSED: &str = "Until that is fixed, namespaces that enforce this policy refuse new pods.";
    let (status, reason, message) = match (decoded, resolved) {
        (Err(error), _) => ("False", "Invalid", format!("{error}. {REFUSED}")),
        (Ok(_), Err(cause)) => ("False", "InvalidDefault", format!("The policy {cause}. {REFUSED}")),
        // The condition stays True without a class, because a cluster that hands out GPUs through CDI needs none.
        (Ok(_), Ok(policy)) => {
            let name = &policy.runtime_class_name;
            let without_class = |cause: &str, fix: &str| {
                format!(
                    "The policy is in force, but the RuntimeClass {name:?} {cause}, so GPU pods get no runtime class. \
                     {fix}, or set runtimeClassName to \"\" if your nodes need none."
                )
            };
            match facts.runtime_class(name) {
                None if !name.is_empty() => {
                    ("True", "RuntimeClassMissing", without_class("does not exist", "Create it"))
                }
                Some(class) if placement::no_gpu_node_has_handler(facts.nodes, class, &policy) => {
                    let message =
                        without_class("has a handler that no GPU node has", "Set up NVIDIA's container toolkit");
                    ("True", "HandlerMissing", message)
                }
                _ => ("True", "Valid", "The policy is in force.".to_owned()),
            }
        }
    };
    let unchanged = stored.ready.as_ref().filter(|old| old.status == status);
    Condition {
        type_: READY.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: stored.generation,
        last_transition_time: unchanged.map_or_else(|| Time(Timestamp::now()), |old| old.last_transition_time.clone()),
    }
}
