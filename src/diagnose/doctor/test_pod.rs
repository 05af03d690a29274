//! A pod that goes through admission and is not stored, to show that gpuveil is called and answers.

use k8s_openapi::api::core::v1 as api;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::api_server::DryRun;
use crate::diagnose::client::{ClusterReader, Collection, ReadError};
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::snapshot::{ClusterSnapshot, NamespaceInfo};
use crate::gpu::{Facts, Input};
use crate::k8s::Pod;
use crate::rules::hide_gpus;

/// The most namespaces that are tried. A quota or another webhook may refuse the pod in one and not in the next.
const MOST_TRIES: usize = 5;

/// The name of the one container in `restricted_pod`.
pub const CONTAINER: &str = "probe";

/// Builds a pod that meets the Pod Security Standard `restricted`, and quotas that demand limits.
pub fn restricted_pod(image: &str) -> Value {
    let container = json!({
        "name": CONTAINER,
        "image": image,
        "resources": {"limits": {"cpu": "100m", "memory": "64Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let security = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "gpuveil-doctor-"},
        "spec": {"containers": [container], "securityContext": security},
    })
}

/// Sends the pod as a dry run, and reports if gpuveil did not answer.
pub async fn check(
    reader: &ClusterReader,
    snapshot: &ClusterSnapshot,
    fix: &str,
    report: &mut DoctorReport,
) -> Result<(), ReadError> {
    let probe = restricted_pod("registry.k8s.io/pause:3.10");
    let needs_hiding = |namespace_info: &NamespaceInfo, object: &Value| {
        let pod = Pod::deserialize(object).unwrap_or_default();
        let verdict = snapshot.verdict(&Input::running(&pod), namespace_info, Facts::NONE.answers);
        verdict.findings.iter().any(|finding| finding.rule == hide_gpus::RULE)
    };
    let in_mode = |mode| snapshot.namespace_infos().filter(move |(_, namespace_info)| namespace_info.mode == mode);
    let opted_in = in_mode(EffectiveMode::Enforce).chain(in_mode(EffectiveMode::Audit));
    let mut refusal = None;
    for (namespace, namespace_info) in
        opted_in.filter(|(_, namespace_info)| needs_hiding(namespace_info, &probe)).take(MOST_TRIES)
    {
        let DryRun { body: answer, warnings } =
            reader.dry_run(&Collection::of::<api::Pod>(Some(namespace)), &probe).await?;
        let message = answer["message"].as_str().unwrap_or_default();
        let failure = match (answer["kind"] == "Pod", namespace_info.mode) {
            (false, _) if message.contains("webhook \"") && message.contains(".gpuveil.io\"") => {
                Some(format!("failed: {message}"))
            }
            (false, _) => {
                refusal = Some(format!("A dry-run pod was refused before gpuveil could be tested: {message}"));
                continue;
            }
            (true, EffectiveMode::Enforce) => {
                needs_hiding(namespace_info, &answer).then(|| "was admitted with its GPUs not hidden.".into())
            }
            (true, _) => (!warnings.iter().any(|warning| warning.contains("gpuveil would")))
                .then(|| "got no warning from gpuveil, so the audit is not running.".into()),
        };
        let title = format!("A dry-run pod in the namespace {namespace}");
        match failure {
            Some(failure) => report.faults.push(Fault::new(FaultId::DryRunFailed, format!("{title} {failure}"), fix)),
            None => report.notes.push(format!("{title} got the right answer from gpuveil.")),
        }
        return Ok(());
    }
    match refusal {
        Some(refusal) => _ = report.not_seen.note_blind_spot(refusal),
        None => report.notes.push("No dry-run pod was tried: that needs a namespace in audit or enforce mode.".into()),
    }
    Ok(())
}
