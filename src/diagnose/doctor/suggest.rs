//! The policy in force, changed as little as it takes to fit the cluster.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::context::DoctorContext;
use super::{nodes, runtime};
use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::inventory;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::gpu::is_nvidia_handler;
use crate::policy::{API_VERSION, DEFAULT_POLICY, KIND, Policy, PolicyTaint};
use crate::text::{Quoted, counted};

/// A suggested policy. It serializes as the GpuPolicy alone.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Suggestion {
    pub object: Value,
    /// The reasons for the policy's values.
    #[serde(skip)]
    pub reasons: Vec<String>,
    #[serde(skip)]
    pub not_seen: Gaps,
}

/// Reads the cluster, and returns a policy that fits it.
pub async fn suggest_policy(options: &Options) -> Result<Suggestion, DiagnoseError> {
    let snapshot = ClusterSnapshot::take(options).await?;
    if snapshot.nodes.is_none() {
        return Err(DiagnoseError::NoAnswer("you may not list nodes, and a policy is suggested from them".into()));
    }
    let context = DoctorContext::new(&snapshot, options.namespace.as_deref());
    let (name, mut policy) = (context.policies[0].0, context.policy().clone());
    let mut reasons = Vec::new();
    if context.gpu_nodes.is_empty() {
        reasons.push("No GPU node was found. If a pool is scaled to zero, add its taint yourself.".into());
    }
    add_taints(&context, &mut policy, &mut reasons);
    choose_class(&context, &mut policy, &mut reasons);
    let idle = context.gpu_nodes.iter().filter(|node| inventory::has_idle_card(node, &policy));
    // A network card that was taken for a GPU would open the leak, so only a person may decide.
    for name in idle.flat_map(|node| inventory::unknown_resources(node, &policy)).collect::<BTreeSet<_>>() {
        reasons.push(format!("If {} is a GPU, add it to extraResources.", Quoted(name)));
    }

    let name = if snapshot.is_policy_given { DEFAULT_POLICY } else { name };
    let (mut spec, built_in) = (json!(policy), json!(Policy::default()));
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|field, value| {
            matches!(field.as_str(), "taints" | "runtimeClassName") || *value != built_in[field]
        });
    }
    let object = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec});
    Ok(Suggestion { object, reasons, not_seen: snapshot.gaps() })
}

fn add_taints(context: &DoctorContext, policy: &mut Policy, reasons: &mut Vec<String>) {
    for found in nodes::taints_of_gpu_nodes(context) {
        let taint = found.taint;
        if !policy.lists(taint) {
            let Some(effect) = taint.effect.parse().ok().filter(|_| found.reserves_gpus) else {
                reasons.push(found.note());
                continue;
            };
            // A key that the policy knows with another effect keeps its meaning.
            let known = policy.taints.iter().find(|ours| ours.key == taint.key && ours.value.is_empty()).cloned();
            let new = PolicyTaint { key: taint.key.clone(), value: taint.value.clone(), effect, vendor: None };
            policy.taints.push(PolicyTaint { effect, ..known.unwrap_or(new) });
        }
        reasons.push(format!("The taint {taint} reserves {}.", counted(found.nodes.len() as u64, "GPU node")));
    }
}

fn choose_class(context: &DoctorContext, policy: &mut Policy, reasons: &mut Vec<String>) {
    let Some(classes) = &context.snapshot.runtime_classes else { return };
    let current = policy.runtime_class_name.clone();
    let works =
        |name: &&String| classes.contains_key(*name) && runtime::nodes_without_handler(context, name).is_empty();
    if current.is_empty() || works(&&current) {
        return;
    }
    let nvidia = classes.iter().filter(|(_, class)| is_nvidia_handler(&class.handler)).map(|(name, _)| name);
    let (choice, reason) = if let Some(name) = nvidia.filter(works).min() {
        (name.clone(), format!("The RuntimeClass {} leads to NVIDIA's runtime on the GPU nodes.", Quoted(name)))
    } else if classes.contains_key(&current) {
        (
            String::new(),
            format!("Some GPU nodes lack the handler of the RuntimeClass {}, so none is added.", Quoted(&current)),
        )
    } else if runtime::nvidia_nodes(context).any(runtime::has_nvidia_handler) || context.gpu_nodes.is_empty() {
        let reason = format!("The RuntimeClass {} does not exist. Pods get it as soon as it does.", Quoted(&current));
        (current, reason)
    } else {
        (String::new(), "There is no RuntimeClass for NVIDIA's runtime, so none is added.".into())
    };
    policy.runtime_class_name = choice;
    reasons.push(reason);
}
