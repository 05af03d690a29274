//! `stray-toleration`: a pod without a GPU that tolerates the GPU taint can take a GPU node's CPU and
//! memory, and keep it from scaling down.

use super::openings;
use crate::engine::hit::{Hit, request_a_gpu};
use crate::engine::subject::Subject;

pub fn find<'a>(subject: &'a Subject<'a>) -> Vec<Hit<'a>> {
    openings::hits(subject, |taint, excuse| {
        excuse.is_none().then(|| {
            let cause = format!("no GPU is requested, but the pod tolerates {taint}, which reserves GPU nodes");
            (cause, concat!("Remove that toleration, or ", request_a_gpu!(), "."))
        })
    })
}
