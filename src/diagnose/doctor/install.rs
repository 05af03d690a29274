//! The faults of gpuveil's own install.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::Value;
use time::OffsetDateTime;

use super::fault::{Fault, FaultId};
use super::report::DoctorReport;
use super::test_pod;
use crate::diagnose::client::{ClusterReader, Collection, ReadError, UnlessForbidden};
use crate::diagnose::registration::Registration;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::policy::REGISTRATION;
use crate::text::counted;
use crate::tls::Certificate;

const REINSTALL: &str = "Run helm upgrade for the chart again.";

/// Reports what is wrong with the webhook configurations, their Service and their certificates.
pub async fn check(
    reader: &ClusterReader,
    snapshot: &ClusterSnapshot,
    report: &mut DoctorReport,
) -> Result<(), ReadError> {
    let Some(registration) = snapshot.registration.as_ref().filter(|registration| registration.is_installed()) else {
        return Ok(());
    };
    let references = registration.webhooks.iter().filter_map(|webhook| webhook.client_config.service.as_ref());
    let services: BTreeSet<_> = references.map(|service| (&*service.namespace, &*service.name)).collect();
    let look_at_server = services.first().map_or("Check that the server runs, and read its log.".into(), |(namespace, name)| {
        format!("Look at the server's pods and log: kubectl -n {namespace} get pods; kubectl -n {namespace} logs deploy/{name}")
    });

    for kind in &registration.missing {
        let cause = format!("The {kind} {REGISTRATION} does not exist, so only half of gpuveil is called.");
        report.faults.push(Fault::new(FaultId::HalfInstalled, cause, REINSTALL));
    }
    for (namespace, name) in services {
        if endpoints(reader, namespace, name, &look_at_server, report).await.unless_forbidden()?.is_none() {
            report
                .not_seen
                .note_blind_spot("You may not read gpuveil's Service or its EndpointSlices, so they were not checked.");
        }
    }
    bundles(registration, &look_at_server, report);
    test_pod::check(reader, snapshot, &look_at_server, report).await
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
