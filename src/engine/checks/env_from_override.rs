//! `env-from-override`: `envFrom` beats the device plugin's NVIDIA_VISIBLE_DEVICES, and no patch can
//! restore the plugin's value. A prefix is glued to each key, so `NVIDIA_` could spell the name too.
//! A fraction's reference to a ConfigMap is trusted only while no one but its binder has written the key.

use crate::engine::facts::LookupKind;
use crate::engine::hit::Hit;
use crate::engine::keys::Devices;
use crate::engine::lookups::{binder_references, whole_sources};
use crate::engine::member::Holding;
use crate::engine::subject::Subject;
use crate::pod::Variable;
use crate::text::Quoted;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let variable = Variable::Nvidia;
    let mut hits = Vec::new();
    for member in subject.holding(Holding::Nvidia) {
        for (index, source) in member.container.env_from.indexed() {
            if !source.prefix.is_empty() && source.key_for(variable).is_some() {
                hits.push(Hit::on(
                    member,
                    &format!("/envFrom/{index}/prefix"),
                    format!(
                        "the envFrom prefix {} could spell {variable} and override the GPUs that the cluster assigns",
                        Quoted(&source.prefix)
                    ),
                    "Use another prefix, or list the variables under env.",
                ));
            }
        }
        for (index, kind, name) in whole_sources(member) {
            if subject.facts.key(kind, name, variable.name()).is_some() {
                hits.push(Hit::on(
                    member,
                    &format!("/envFrom/{index}"),
                    format!("envFrom takes the {kind:?} {}, whose key {variable} would override the GPUs that the cluster assigns", Quoted(name)),
                    "Delete that key.",
                ));
            }
        }
    }
    for (member, reference) in binder_references(subject) {
        let devices = subject.facts.key(LookupKind::ConfigMap, &reference.name, &reference.key);
        if devices.is_some_and(|devices| devices != Devices::None) {
            let name = Quoted(&reference.name);
            let cause = format!("the ConfigMap {name} already names GPUs, before the fraction is allocated");
            hits.push(Hit::on(member, "/env", cause, format!("Delete {variable} from env; the scheduler adds it.")));
        }
    }
    hits
}
