//! `env-from-override`: `envFrom` beats the device plugin's NVIDIA_VISIBLE_DEVICES, and no patch can
//! restore the plugin's value. A prefix is glued to each key, so `NVIDIA_` could spell the name too.
//! A fraction's reference to a ConfigMap is trusted only while no one but its binder has written the key.

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, Holding, LookupKind, RequestedDevices, binder_references, whole_sources};
use crate::k8s::Variable;
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "env-from-override", summary: "envFrom can override a GPU allocation" },
    default_action: CheckAction::Deny,
    excusal: Excusal::EachContainer,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let variable = Variable::Nvidia;
    let mut matches = Vec::new();
    for container in pod.holding(Holding::Nvidia) {
        for (index, source) in container.spec.env_from.indexed() {
            if !source.prefix.is_empty() && source.key_for(variable).is_some() {
                matches.push(RuleMatch::on(
                    container,
                    &format!("/envFrom/{index}/prefix"),
                    format!(
                        "the envFrom prefix {} could spell {variable} and override the GPUs that the cluster assigns",
                        Quoted(&source.prefix)
                    ),
                    "Use another prefix, or list the variables under env.",
                ));
            }
        }
        for (index, kind, name) in whole_sources(container) {
            if pod.facts.key(kind, name, variable.name()).is_some() {
                matches.push(RuleMatch::on(
                    container,
                    &format!("/envFrom/{index}"),
                    format!("envFrom takes the {kind:?} {}, whose key {variable} would override the GPUs that the cluster assigns", Quoted(name)),
                    "Delete that key.",
                ));
            }
        }
    }
    for (container, reference) in binder_references(pod) {
        let devices = pod.facts.key(LookupKind::ConfigMap, &reference.name, &reference.key);
        if devices.is_some_and(|devices| devices != RequestedDevices::None) {
            let name = Quoted(&reference.name);
            let cause = format!("the ConfigMap {name} already names GPUs, before the fraction is allocated");
            matches.push(RuleMatch::on(
                container,
                "/env",
                cause,
                format!("Delete {variable} from env; the scheduler adds it."),
            ));
        }
    }
    matches
}
