//! `incidental-toleration`: a stray toleration that the author may not have meant, or even written.
//! Denying those would stop pods whose authors can do little about it.

use super::openings::{self, Excuse};
use crate::engine::hit::Hit;
use crate::engine::subject::Subject;

pub fn find<'a>(subject: &'a Subject<'a>) -> Vec<Hit<'a>> {
    openings::hits(subject, |taint, excuse| {
        let fix = match excuse? {
            Excuse::Wildcard => "A toleration without a key matches every taint: give it the key that you mean.",
            Excuse::FromRuntimeClass => {
                "Its runtimeClassName brings that toleration: remove the class if it is not needed."
            }
            Excuse::ZeroGpus => "Remove the request for 0 GPUs, which can add that toleration, and the toleration.",
            Excuse::UnknownResource => {
                "If its nvidia.com resource is a GPU, ask your cluster admin to list it in extraResources."
            }
            Excuse::Kueue => {
                "Kueue may have added that toleration: use a queue without GPUs, or remove it if it is yours."
            }
        };
        Some((format!("no GPU is requested, but the pod tolerates {taint} and may land on a GPU node"), fix))
    })
}
