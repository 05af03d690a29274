//! The faults of gpuveil's own install.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Resource;
use serde_json::Value;
use time::OffsetDateTime;

use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use crate::diagnose::client::{ClusterReader, Collection, ReadError, UnlessForbidden};
use crate::diagnose::registration::Registration;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::policy::REGISTRATION;
use crate::text::counted;
use crate::tls::Certificate;

const REINSTALL: &str = "Run helm upgrade for the chart again.";
/// The name of the chart's ValidatingAdmissionPolicy that answers questions about Secrets, and of its binding.
const SECRET_PROBE: &str = "gpuveil-secret-probe";

/// Reports what is wrong with the webhook configurations, their Service and their certificates.
pub async fn check(
    reader: &ClusterReader,
    snapshot: &ClusterSnapshot,
    report: &mut DoctorReport,
) -> Result<(), ReadError> {
    let Some(registration) = &snapshot.registration else { return Ok(()) };
    let missing_probe_parts = tokio::try_join!(
        missing_secret_probe::<ValidatingAdmissionPolicy>(reader),
        missing_secret_probe::<ValidatingAdmissionPolicyBinding>(reader)
    );
    let missing_probe_parts = missing_probe_parts.unless_forbidden()?.map(|(policy, binding)| policy.or(binding));
    if !registration.is_installed() {
        // The Secret probe is the one part that every install has, and that stays when gpuveil is turned off.
        if missing_probe_parts == Some(None) {
            let cause = format!(
                "Parts of the chart exist, but both webhook configurations {REGISTRATION} are missing, so no pod is \
                 changed or checked."
            );
            report.faults.push(Fault::new(FaultId::NotRegistered, cause, REINSTALL));
        }
        return Ok(());
    }

    for kind in &registration.missing {
        let effect = match kind.starts_with("Mutating") {
            true => "no GPUs are hidden, and a pod's author can skip the checks",
            false => "no pod is denied or audited",
        };
        let cause = format!("The {kind} {REGISTRATION} does not exist, so {effect}.");
        report.faults.push(Fault::new(FaultId::HalfInstalled, cause, REINSTALL));
    }
    match missing_probe_parts {
        Some(None) => {}
        Some(Some(kind)) => {
            let cause = format!(
                "The {kind} {SECRET_PROBE} does not exist, so gpuveil cannot check the Secrets that GPU pods take \
                 variables from."
            );
            report.faults.push(Fault::new(FaultId::MissingSecretProbe, cause, REINSTALL));
        }
        None => {
            let message = format!("You may not read the ValidatingAdmissionPolicy {SECRET_PROBE} or its binding.");
            report.not_seen.note_blind_spot(message);
        }
    }
    let fix = look_at_server(registration);
    for (namespace, name) in registration.services() {
        if endpoints(reader, namespace, name, &fix, report).await.unless_forbidden()?.is_none() {
            report
                .not_seen
                .note_blind_spot("You may not read gpuveil's Service or its EndpointSlices, so they were not checked.");
        }
    }
    bundles(registration, &fix, report);
    Ok(())
}

/// The fix for a server that does not answer.
pub fn look_at_server(registration: &Registration) -> String {
    registration.services().first().map_or("Check that the server runs, and read its log.".into(), |(namespace, name)| {
        format!("Look at the server's pods and log: kubectl -n {namespace} get pods; kubectl -n {namespace} logs deploy/{name}")
    })
}

/// The name of the kind, if the Secret probe's object of that kind does not exist.
async fn missing_secret_probe<K: Resource<DynamicType = ()>>(
    reader: &ClusterReader,
) -> Result<Option<String>, ReadError> {
    let object = reader.get::<Value>(&Collection::of::<K>(None), SECRET_PROBE).await?;
    Ok(object.is_none().then(|| K::kind(&()).into()))
}

async fn endpoints(
    reader: &ClusterReader,
    namespace: &str,
    name: &str,
    fix: &str,
    report: &mut DoctorReport,
) -> Result<(), ReadError> {
    let title = format!("The Service {namespace}/{name}");
    let Some(service) = reader.get::<Service>(&Collection::of::<Service>(Some(namespace)), name).await? else {
        report.faults.push(Fault::new(
            FaultId::NoEndpoints,
            format!("{title}, which the webhooks call, does not exist."),
            REINSTALL,
        ));
        return Ok(());
    };
    // An ExternalName Service has no endpoints to count. The dry run shows whether it answers.
    if service.spec.is_some_and(|spec| spec.external_name.is_some()) {
        return Ok(());
    }
    let slices =
        Collection::of::<EndpointSlice>(Some(namespace)).with_labels(format!("kubernetes.io/service-name={name}"));
    let slices = reader.all::<Value>(&slices).await?;
    let endpoints = slices.iter().filter_map(|slice| slice["endpoints"].as_array()).flatten();
    match endpoints.filter(|endpoint| endpoint["conditions"]["ready"] != false).count() {
        0 => {
            let cause = format!("{title} has no ready endpoint, so enforcing namespaces refuse new pods.");
            report.faults.push(Fault::new(FaultId::NoEndpoints, cause, fix));
        }
        ready => report.notes.push(format!("{title} has {}.", counted(ready as u64, "ready endpoint"))),
    }
    Ok(())
}

fn bundles(registration: &Registration, fix: &str, report: &mut DoctorReport) {
    let now = OffsetDateTime::now_utc();
    let mut broken: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut expiries = Vec::new();
    for webhook in &registration.webhooks {
        let bundle = webhook.ca_bundle();
        let certificates = Certificate::all_in(bundle);
        let last = certificates.iter().filter(|one| one.is_valid_at(now)).map(|valid| valid.not_after).max();
        let state = match last {
            Some(_) => None,
            // A URL may have a certificate from a public authority.
            None if bundle.is_empty() => webhook.client_config.service.as_ref().map(|_| "is empty"),
            None if certificates.is_empty() => Some("holds no certificate"),
            None if certificates.iter().any(|one| one.not_before > now) => Some("is not valid yet"),
            None => Some("has expired"),
        };
        expiries.extend(last);
        state.inspect(|state| broken.entry(state).or_default().push(&webhook.name));
    }
    if let Some(first) = expiries.into_iter().min().filter(|_| broken.is_empty()) {
        report.notes.push(format!("The caBundle is valid until {}.", first.date()));
    }
    report.faults.extend(broken.into_iter().map(|(state, webhooks)| {
        let cause = format!("The caBundle {state}, so the API server does not trust gpuveil.");
        Fault::new(FaultId::BadCaBundle, cause, fix).about("Webhook", &webhooks)
    }));
}
