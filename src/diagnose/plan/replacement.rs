//! A stored pod, as admission would see the one that replaces it.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::gpu::{Creator, Input, Operation};
use crate::k8s::Pod;
use crate::policy::{CheckAction, Policy};
use crate::rules::{Verdict, recorded_changes, unschedulable};

/// What it takes to judge a stored pod as a new one.
pub struct Replacement {
    /// Whether the pod's author chose its node, and not a scheduler.
    is_pinned: bool,
    /// The pod without what it gained after its creation. Few pods need this, and it is slow to make.
    pub edited: Option<Value>,
}

impl Replacement {
    /// Works out the replacement of a pod, from its view and its JSON.
    pub fn of(pod: &Pod, json: &RawValue, policy: &Policy) -> Self {
        // `managedFields` records the fields that the author wrote, and has no record of a binding. Inside a string the
        // quotes would be escaped, so no value can pass for this key.
        let is_pinned = json.get().contains(r#""f:nodeName":{"#);
        let spec = &pod.spec;
        // These checks ask which nodes a new pod can reach, and the scheduler's choice would hide the others.
        let depends_on_node = || {
            spec.init_and_ordinary_containers().any(|container| container.is_privileged())
                || policy.actions.get(unschedulable::CHECK.rule.id) == Some(&CheckAction::Deny)
        };
        let gained = match is_pinned {
            true => (!spec.ephemeral_containers.is_empty()).then_some("ephemeralContainers"),
            false => (!spec.node_name.is_empty() && depends_on_node()).then_some("nodeName"),
        };
        let edited = gained.and_then(|field| {
            let mut object: Value = serde_json::from_str(json.get()).ok()?;
            object.get_mut("spec")?.as_object_mut()?.remove(field);
            Some(object)
        });
        Self { is_pinned, edited }
    }

    /// The input for the pod, or for the view of `edited` if there is one.
    pub fn input<'a>(&self, pod: &'a Pod<'a>) -> Input<'a> {
        let running = Input::running(pod);
        if self.is_pinned {
            Input { operation: Operation::Create(Creator::of_stored(pod)), ..running }
        } else {
            running
        }
    }
}

/// Takes back a finding about tolerations that gpuveil gave to a stored pod, because its replacement comes without them.
pub fn discount_added_tolerations(pod: &Pod, verdict: &mut Verdict) {
    if recorded_changes(&pod.metadata).any(|(rule, _)| rule.id == "add-tolerations") {
        verdict.findings.retain(|finding| finding.rule.id != "stray-toleration");
    }
}
