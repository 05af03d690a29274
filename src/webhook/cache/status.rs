//! The Ready condition of each policy. Every replica writes it: they reach the same answer, so no
//! leader is needed.

use std::time::Duration;

use k8s_openapi::api::node::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::kind_cache::KindCache;
use super::stores::{READY, StoredPolicy};
use crate::gpu::RuntimeClasses;
use crate::policy::GpuPolicy;

/// The pause after a write. It lets our own write come back through the watch, and paces replicas that disagree during
/// an upgrade.
const SETTLE: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);

/// Writes each policy's status whenever it becomes untrue, for ever.
pub async fn keep_statuses(
    client: &Client,
    policies: &KindCache<GpuPolicy>,
    classes: &KindCache<api::RuntimeClass>,
    is_due: &Notify,
) {
    let api = Api::<GpuPolicy>::all(client.clone());
    loop {
        is_due.notified().await;
        let mut pause = SETTLE;
        for (name, condition) in untrue_conditions(policies, classes) {
            let patch = Patch::Merge(json!({"status": {"conditions": [condition]}}));
            let error = match timeout(PATIENCE, api.patch_status(&name, &PatchParams::default(), &patch)).await {
                Ok(Ok(_)) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(elapsed) => elapsed.to_string(),
            };
            warn!(policy = name, error, "could not write the policy's status");
            is_due.notify_one();
            pause = PATIENCE;
        }
        sleep(pause).await;
    }
}

fn untrue_conditions(
    policies: &KindCache<GpuPolicy>,
    classes: &KindCache<api::RuntimeClass>,
) -> Vec<(String, Condition)> {
    if classes.unsynced().is_some() {
        return Vec::new();
    }
    let (policies, classes) = (policies.read(), classes.read());
    let conditions = policies.iter().map(|(name, stored)| (name, stored, ready_condition(stored, &classes)));
    conditions
        .filter(|(_, stored, condition)| stored.ready.as_ref() != Some(condition))
        .map(|(name, _, condition)| (name.clone(), condition))
        .collect()
}

fn ready_condition(stored: &StoredPolicy, classes: &RuntimeClasses) -> Condition {
    let (status, reason, message) = match stored.decoded.as_ref().map(|policy| &policy.runtime_class_name) {
        Err(error) => (
            "False",
            "Invalid",
            format!("{error}. Until that is fixed, namespaces that enforce this policy refuse new pods."),
        ),
        // The condition stays True, because a cluster that hands out GPUs through CDI has no such class and needs none.
        Ok(class) if !class.is_empty() && !classes.contains_key(class) => (
            "True",
            "RuntimeClassMissing",
            format!(
                "The policy is in force, but the RuntimeClass {class:?} does not exist, so GPU pods get no runtime class. \
                 Create it, or set runtimeClassName to \"\" if your nodes need none."
            ),
        ),
        Ok(_) => ("True", "Valid", "The policy is in force.".to_owned()),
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
