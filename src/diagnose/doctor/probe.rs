//! A pod that goes through admission and is not stored, to show that gpuveil is called and answers.

use k8s_openapi::api::core::v1 as api;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Report;
use crate::cluster::{DryRun, Kind, ReadError, Reader};
use crate::diagnose::survey::{Survey, Tenancy};
use crate::diagnose::{Problem, Standing};
use crate::engine::{Facts, Question, Rule};
use crate::pod::Pod;

/// A quota or another webhook may refuse the pod in one namespace and not in the next.
const MOST_TRIES: usize = 5;

/// It meets the Pod Security Standard `restricted`, and quotas that demand limits.
fn pod() -> Value {
    let container = json!({
        "name": "probe",
        "image": "registry.k8s.io/pause:3.10",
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

pub async fn check(reader: &Reader, survey: &Survey, fix: &str, report: &mut Report) -> Result<(), ReadError> {
    let probe = pod();
    let needs_hiding = |tenancy: &Tenancy, object: &Value| {
        let pod = Pod::deserialize(object).unwrap_or_default();
        let verdict = survey.verdict(&Question::running(&pod), tenancy, Facts::NONE.answers);
        verdict.findings.iter().any(|finding| finding.rule == Rule::HideGpus)
    };
    let in_mode = |standing| survey.tenancies().filter(move |(_, tenancy)| tenancy.standing == standing);
    let opted_in = in_mode(Standing::Enforce).chain(in_mode(Standing::Audit));
    let mut refusal = None;
    for (namespace, tenancy) in opted_in.filter(|(_, tenancy)| needs_hiding(tenancy, &probe)).take(MOST_TRIES) {
        let DryRun { body: answer, warnings } = reader.dry_run(&Kind::of::<api::Pod>(Some(namespace)), &probe).await?;
        let message = answer["message"].as_str().unwrap_or_default();
        let failure = match (answer["kind"] == "Pod", tenancy.standing) {
            (false, _) if message.contains("webhook \"") && message.contains(".gpuveil.io\"") => {
                Some(format!("failed: {message}"))
            }
            (false, _) => {
                refusal = Some(format!("A dry-run pod was refused before gpuveil could be tested: {message}"));
                continue;
            }
            (true, Standing::Enforce) => {
                needs_hiding(tenancy, &answer).then(|| "was admitted with its GPUs not hidden.".into())
            }
            (true, _) => (!warnings.iter().any(|warning| warning.contains("gpuveil would")))
                .then(|| "got no warning from gpuveil, so the audit is not running.".into()),
        };
        let title = format!("A dry-run pod in the namespace {namespace}");
        match failure {
            Some(failure) => report.faults.push(Problem::new("dry-run-failed", format!("{title} {failure}"), fix)),
            None => report.notes.push(format!("{title} got the right answer from gpuveil.")),
        }
        return Ok(());
    }
    match refusal {
        Some(refusal) => _ = report.not_seen.blind(refusal),
        None => report.notes.push("No dry-run pod was tried: that needs a namespace in audit or enforce mode.".into()),
    }
    Ok(())
}
