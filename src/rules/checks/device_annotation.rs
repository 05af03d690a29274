//! `device-annotation`: CRI-O, NRI plugins, KAI and Koordinator all hand out GPUs by pod annotation, whatever
//! NVIDIA_VISIBLE_DEVICES says. And a container that goes without `void` because of an annotation must keep it.

use std::collections::{BTreeMap, HashMap};

use json_patch::jsonptr::Token;

use super::check::{Check, Excusal};
use crate::gpu::{
    CDI_DEVICES, ClassifiedContainer, ClassifiedPod, FRACTION_ASSIGNMENT, Holding, KATA_GPU, KOORDINATOR_ASSIGNMENT,
    Operation, Recipients, annotations, fraction, is_nvidia_handler, names_koordinator,
};
use crate::k8s::Metadata;
use crate::policy::CheckAction;
use crate::rules::rule_match::{FOR_GPUDIRECT, RuleMatch, request_a_gpu};
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "device-annotation", summary: "An annotation takes GPUs without a request" },
    default_action: CheckAction::Deny,
    excusal: Excusal::EachContainer,
    find,
};

/// After this many matches, a further one names one container only. Otherwise the work would grow as annotations times
/// containers.
const FULLY_NAMED: usize = 16;

/// Finds the annotations that would give containers GPUs, and the edits that would take an allocation away.
pub fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let mut matches = taking_devices(pod);
    matches.extend(edited_allocation(pod));
    matches
}

fn taking_devices<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let annotations = pod.metadata.annotations.iter();
    let mut guarded =
        annotations.filter_map(|(key, value)| Some((key, value, annotations::recipients(key, value)?))).peekable();
    if guarded.peek().is_none() {
        return Vec::new();
    }
    let non_exempt: Vec<&ClassifiedContainer> = pod.non_exempt_containers().collect();
    let by_name: HashMap<_, _> = non_exempt.iter().map(|container| (container.name(), *container)).collect();
    let kata_gpus = kata_gpus(pod);

    let mut matches = Vec::new();
    for (key, value, recipients) in guarded {
        let reached = match recipients {
            Recipients::AllContainers => non_exempt.as_slice(),
            Recipients::Container(name) => by_name.get(name).map_or(&[][..], std::slice::from_ref),
        };
        // A scheduler writes its assignment after admission, so only a stored pod may have one.
        let is_assignment = pod.input.is_running()
            && match key {
                KOORDINATOR_ASSIGNMENT => is_placed_by_koordinator(pod),
                _ => {
                    annotations::capture(FRACTION_ASSIGNMENT, key).is_some()
                        && reached.iter().all(|container| container.holding == Holding::Fraction)
                }
            };
        let is_for_kata = annotations::capture(CDI_DEVICES, key).is_some() && names_own_kata_gpus(value, kata_gpus);
        if reached.is_empty() || is_assignment || is_for_kata {
            continue;
        }
        let fix = if key.starts_with("devices.gke.io/container.tcpx") {
            FOR_GPUDIRECT
        } else {
            concat!("Remove it; to use a GPU, ", request_a_gpu!(), ".")
        };
        let is_abridged = matches.len() >= FULLY_NAMED && reached.len() > 1;
        let rule_match = RuleMatch::new(
            reached.iter().copied().take(if is_abridged { 1 } else { usize::MAX }),
            pointer(key),
            format!("the annotation {} can take GPUs without a request", Quoted(key)),
            fix,
        );
        matches.push(RuleMatch { is_abridged, ..rule_match.with_evidence([key, value]) });
    }
    matches
}

/// Whether Koordinator places the pod. Its scheduler can also run under another name, and the policy then lists its
/// resources.
fn is_placed_by_koordinator(pod: &ClassifiedPod) -> bool {
    let holds_its_resource = |container: &ClassifiedContainer| {
        container
            .requested_gpus()
            .any(|(name, _)| name.starts_with("koordinator.sh/") || name.starts_with("kubernetes.io/"))
    };
    names_koordinator(pod.spec) || pod.containers.iter().any(holds_its_resource)
}

/// How many GPUs the pod's virtual machine has. Outside one, a CDI name would be that of the node's own device.
fn kata_gpus(pod: &ClassifiedPod) -> u64 {
    let class = &*pod.spec.runtime_class_name;
    let handler = pod.runtime_class().map(|class| &*class.handler).filter(|handler| !handler.is_empty());
    let is_virtual_machine =
        handler.map_or(!class.is_empty() && !is_nvidia_handler(class), |name| name.contains("kata"));
    let requests = pod.containers.iter().flat_map(ClassifiedContainer::requested_gpus);
    requests.filter(|(name, _)| is_virtual_machine && *name == KATA_GPU).map(|(_, count)| count).sum()
}

fn names_own_kata_gpus(value: &str, count: u64) -> bool {
    let is_own = |device: &str| {
        let id = device.trim().strip_prefix(KATA_GPU).and_then(|rest| rest.strip_prefix('='));
        id.is_some_and(|id| id.parse().map_or(id == "all" && count > 0, |index: u64| index < count))
    };
    value.split(',').all(is_own)
}

/// Finds the edits of annotations that an allocation depends on. Without its annotations a fraction is bound with no
/// GPU assigned, and without Koordinator's the image's variable applies at the next restart.
fn edited_allocation<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let Operation::Update { old } = pod.input.operation else { return None };
    let (old, new) = (&old.metadata, pod.metadata);
    let loses_assignment = || {
        is_placed_by_koordinator(pod)
            && old.annotations.get(KOORDINATOR_ASSIGNMENT).is_some()
            && new.annotations.get(KOORDINATOR_ASSIGNMENT).is_none()
    };
    let key = match fraction::is_their_scheduler(pod.spec) {
        true => edited_fraction_key(old, new)?,
        false => loses_assignment().then_some(KOORDINATOR_ASSIGNMENT)?,
    };
    Some(RuleMatch::new(
        pod.ordinary_containers(),
        pointer(key),
        format!("the annotation {} decides which GPUs are allocated, so it cannot be edited", Quoted(key)),
        "Delete the pod and create it again.",
    ))
}

fn edited_fraction_key<'a>(old: &'a Metadata, new: &'a Metadata) -> Option<&'a str> {
    let [old, new] = [old, new].map(|metadata| -> BTreeMap<_, _> {
        metadata.annotations.iter().filter(|(key, _)| annotations::is_fraction_key(key)).collect()
    });
    old.keys().chain(new.keys()).copied().find(|key| old.get(key) != new.get(key))
}

fn pointer(key: &str) -> String {
    format!("/metadata/annotations/{}", Token::new(key).encoded())
}
