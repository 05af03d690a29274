//! The narrowest exception that would lift a denial, for a cluster admin to paste.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::checks::{CHECKS, Excusal};
use super::verdict::{Action, Finding, Verdict};
use crate::gpu::Input;
use crate::k8s::Pod;
use crate::policy::{ContainerMatcher, Exception, Glob, LONGEST_GLOB, LONGEST_LIST};

/// These labels name a workload, and are the same for all its pods and releases.
const NAMING_LABELS: &[&str] = &["app.kubernetes.io/name", "app.kubernetes.io/instance", "app", "k8s-app"];

/// Fills in `exception` for each denial for which one is advised. Admission has no place to show it.
pub fn suggest_exceptions(input: &Input, verdict: &mut Verdict) {
    for denial in verdict.findings.iter_mut().filter(|finding| finding.action == Action::Deny) {
        let check = CHECKS.iter().find(|check| check.rule == denial.rule && check.excusal != Excusal::NotAdvised);
        denial.exception = check.and_then(|_| narrowest(input, denial)).map(Box::new);
    }
}

fn narrowest(input: &Input, denial: &Finding) -> Option<Exception> {
    let Pod { metadata, spec, .. } = input.pod;
    let names: HashSet<_> = denial.containers.iter().map(String::as_str).collect();
    let all = spec.init_containers.iter().chain(spec.containers.iter());
    let at_fault: Vec<_> = all.filter(|container| names.contains(&*container.name)).collect();
    let labels = NAMING_LABELS.iter().filter_map(|key| Some((key.to_string(), metadata.labels.get(key)?.to_owned())));
    let matcher = ContainerMatcher {
        pod_labels: Some(labels.collect()).filter(|labels: &BTreeMap<_, _>| !labels.is_empty()),
        containers: patterns(at_fault.iter().map(|container| &*container.name)),
        images: patterns(at_fault.iter().map(|container| &*container.image)),
        namespaces: patterns([input.namespace]),
        ..ContainerMatcher::default()
    };
    (matcher != ContainerMatcher::default()).then(|| Exception { checks: vec![denial.rule.id.into()], matcher })
}

/// The patterns for these texts. `None` means that a policy could not hold them.
fn patterns<'t>(texts: impl IntoIterator<Item = &'t str>) -> Option<Vec<Glob>> {
    let texts = BTreeSet::from_iter(texts);
    let fits =
        (1..=LONGEST_LIST).contains(&texts.len()) && texts.iter().all(|text| (1..=LONGEST_GLOB).contains(&text.len()));
    // An author could call an image `*`, and so widen what the admin pastes.
    fits.then(|| texts.into_iter().map(|text| Glob::from(text.replace('*', "?"))).collect())
}
