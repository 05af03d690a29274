//! Which mutating webhooks can change a new pod after ours has seen it. The API server calls configurations in the order of
//! their names, and the entries of each in their own order.

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations};

/// The name of the chart's entry for new pods.
const OWN_ENTRY: &str = "mutate.gpuveil.io";

/// The names of a configuration's entries that match new pods and are called after ours, which is in the configuration
/// `own_name`. Selectors and conditions are not evaluated, so an entry counts for every pod.
pub fn later_pod_webhooks<'a>(configuration: &'a MutatingWebhookConfiguration, own_name: &str) -> Vec<&'a str> {
    let entries = configuration.webhooks.as_deref().unwrap_or_default();
    let later = match configuration.metadata.name.as_deref().unwrap_or_default() {
        name if name < own_name => &[],
        name if name > own_name => entries,
        _ => entries.rsplit(|entry| entry.name == OWN_ENTRY).next().unwrap_or_default(),
    };
    later.iter().filter(|entry| matches_new_pods(entry)).map(|entry| entry.name.as_str()).collect()
}

/// Whether our own configuration has the API server call us again when something changes a pod after our first call.
pub fn is_reinvoked(own: &MutatingWebhookConfiguration) -> bool {
    let mut entries = own.webhooks.iter().flatten();
    entries.any(|entry| entry.name == OWN_ENTRY && entry.reinvocation_policy.as_deref() == Some("IfNeeded"))
}

fn matches_new_pods(entry: &MutatingWebhook) -> bool {
    let has_any =
        |list: &Option<Vec<String>>, wanted: &[&str]| list.iter().flatten().any(|item| wanted.contains(&&**item));
    entry.rules.iter().flatten().any(|RuleWithOperations { operations, api_groups, resources, .. }| {
        has_any(operations, &["*", "CREATE"])
            && has_any(api_groups, &["*", ""])
            && has_any(resources, &["*", "*/*", "pods", "pods/*"])
    })
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_counts_if_it_comes_later_and_matches_new_pods() {
        let entry = |name, operation, group, resource| {
            let rule = json!({"operations": [operation], "apiGroups": [group], "resources": [resource]});
            json!({"name": name, "admissionReviewVersions": [], "clientConfig": {}, "sideEffects": "", "rules": [rule]})
        };
        let entries = [
            entry("first", "CREATE", "", "pods"),
            entry(OWN_ENTRY, "CREATE", "", "pods"),
            entry("updates", "UPDATE", "", "pods"),
            entry("apps", "*", "apps", "*"),
            entry("binding", "CREATE", "", "pods/binding"),
            entry("subresources", "CREATE", "", "pods/*"),
            entry("all", "*", "*", "*/*"),
        ];
        let later = |name| {
            let configuration = json!({"metadata": {"name": name}, "webhooks": entries});
            later_pod_webhooks(&Deserialize::deserialize(configuration).unwrap(), "m").join(" ")
        };
        assert_eq!(["l", "m", "m-2"].map(later), ["", "subresources all", "first mutate.gpuveil.io subresources all"]);
    }
}
