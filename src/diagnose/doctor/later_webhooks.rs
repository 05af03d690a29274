//! The note on other mutating webhooks that run after ours, and so cost every pod a second call.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;

use super::report::DoctorReport;
use crate::diagnose::client::{ClusterReader, Collection, ReadError, UnlessForbidden};
use crate::k8s::webhook_order::later_pod_webhooks;
use crate::policy::REGISTRATION;
use crate::text::listed;

/// Names the webhooks that can change a new pod after ours has seen it.
pub async fn check(reader: &ClusterReader, report: &mut DoctorReport) -> Result<(), ReadError> {
    let mut later = Vec::new();
    let add = |configuration: MutatingWebhookConfiguration| {
        let name = configuration.metadata.name.as_deref().unwrap_or_default();
        let entries = later_pod_webhooks(&configuration, REGISTRATION);
        later.extend(entries.into_iter().map(|entry| format!("{entry} (in {name})")));
    };
    if reader.each(&Collection::of::<MutatingWebhookConfiguration>(None), add).await.unless_forbidden()?.is_none() {
        report.not_seen.note_imprecision(
            "You may not list MutatingWebhookConfigurations, so it is not known whether one runs after gpuveil's.",
        );
    } else if !later.is_empty() {
        report.notes.push(format!(
            "Every new pod needs two calls to gpuveil instead of one, because {} can change it afterwards. That is \
             safe, and slower. Configurations run in the order of their names, and gpuveil's is {REGISTRATION}.",
            listed(later, 3)
        ));
    }
    Ok(())
}
