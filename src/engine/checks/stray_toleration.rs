//! `stray-toleration`: a pod without a GPU that tolerates the GPU taint can take a GPU node's CPU and
//! memory, and keep it from scaling down.

use std::collections::BTreeSet;

use super::incidental_toleration::Excuses;
use crate::engine::hit::{Hit, request_a_gpu};
use crate::engine::subject::Subject;
use crate::pod::Toleration;
use crate::policy::PolicyTaint;

/// A toleration that opens GPU nodes to a pod without a GPU.
pub struct Opening<'a> {
    pub toleration: &'a Toleration<'a>,
    pub taint: &'a PolicyTaint,
    /// Its place in the pod's list, unless the RuntimeClass brings it.
    index: Option<usize>,
}

impl<'a> Opening<'a> {
    /// The pod's containers are named by the first hit of each taint only, or the work would be
    /// tolerations times containers.
    pub fn hit(&self, subject: &Subject, cause: String, fix: &'static str, named: &mut BTreeSet<String>) -> Hit<'a> {
        let pointer = self.index.map_or("/spec/runtimeClassName".into(), |index| format!("/spec/tolerations/{index}"));
        let containers = subject.ordinary().take(if named.insert(cause.clone()) { usize::MAX } else { 1 });
        let Toleration { key, operator, value, effect } = self.toleration;
        Hit::new(containers, pointer, cause, fix).with_evidence([&**key, operator, value, effect])
    }
}

/// DaemonSets belong on every node, and a claim may be for a device that only GPU nodes have.
pub fn openings<'a>(subject: &'a Subject<'a>) -> Vec<Opening<'a>> {
    if subject.is_gpu_pod() || subject.is_daemon_set_pod() || !subject.spec.resource_claims.is_empty() {
        return Vec::new();
    }
    let own = subject.spec.tolerations.indexed().map(|(index, toleration)| (Some(index), toleration));
    let all = own.chain(subject.class_tolerations().iter().map(|toleration| (None, toleration)));
    all.filter_map(|(index, toleration)| {
        let taint = subject.policy.taints.iter().find(|taint| taint.is_touched_by(toleration))?;
        Some(Opening { toleration, taint, index })
    })
    .collect()
}

pub fn find<'a>(subject: &'a Subject<'a>) -> Vec<Hit<'a>> {
    let (excuses, mut named) = (Excuses::new(subject), BTreeSet::new());
    let stray = openings(subject).into_iter().filter(|opening| excuses.of(opening).is_none());
    let hits = stray.map(|opening| {
        let cause = format!(
            "no GPU is requested, but the pod tolerates {}, which reserves GPU nodes",
            opening.taint.as_taint()
        );
        opening.hit(subject, cause, concat!("Remove that toleration, or ", request_a_gpu!(), "."), &mut named)
    });
    hits.collect()
}
