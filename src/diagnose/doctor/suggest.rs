//! The policy in force, changed as little as it takes to fit the cluster.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::context::DoctorContext;
use super::daemon_sets::StackDaemonSet;
use super::{nodes, runtime};
use crate::diagnose::client::{Collection, ReadError, UnlessForbidden};
use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::inventory;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::gpu::{ResourceKind, WHOLE_GPUS, is_nvidia_handler, resource_kind};
use crate::policy::{
    API_VERSION, DEFAULT_POLICY, DeclaredPolicy, GpuPolicy, INHERITED_FIELDS, KIND, MOST_GPUS_PER_NODE, OtherResource,
    Policy, PolicyTaint, Vendor,
};
use crate::text::{Quoted, counted};

const GPUS_PER_NODE: &str = "gpusPerNode";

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
    let stack = StackDaemonSet::list(&options.reader).await?.unwrap_or_default();
    choose_class(&context, &stack, &mut policy, &mut reasons);
    add_resources(&context, &mut policy, &mut reasons);
    let has_chosen_count = spells_out_gpus_per_node(options, name).await?;
    count_gpus(&context, has_chosen_count, &mut policy, &mut reasons);

    let name = if snapshot.given_policy.is_some() { DEFAULT_POLICY } else { name };
    let spec = spec_to_apply(&snapshot, name, &policy, has_chosen_count);
    let object = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec});
    Ok(Suggestion { object, reasons, not_seen: snapshot.gaps() })
}

/// Whether the policy, or the `default` that it inherits from, has the field `gpusPerNode`. A decoded `default` does not
/// tell that from the built-in value, so the stored objects are read.
async fn spells_out_gpus_per_node(options: &Options, name: &str) -> Result<bool, ReadError> {
    // A file that is called `default` inherits nothing, and so counts as having the field.
    if options.policy.as_ref().is_some_and(|given| !given.inherited.contains(&GPUS_PER_NODE)) {
        return Ok(true);
    }
    for name in BTreeSet::from([name, DEFAULT_POLICY]) {
        let stored = options.reader.get::<GpuPolicy>(&Collection::of::<GpuPolicy>(None), name).await;
        if stored.unless_forbidden()?.flatten().is_some_and(|stored| !stored.spec[GPUS_PER_NODE].is_null()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The fields that the suggestion must give. A field that the policy inherits, and that fits, stays inherited.
fn spec_to_apply(snapshot: &ClusterSnapshot, name: &str, policy: &Policy, has_chosen_count: bool) -> Value {
    let (mut left_out, mut given) = (Policy::default(), vec!["taints", "runtimeClassName"]);
    given.extend(has_chosen_count.then_some(GPUS_PER_NODE));
    if let Some(policies) = snapshot.policies.as_ref().filter(|_| name != DEFAULT_POLICY) {
        let empty = DeclaredPolicy { policy: Policy::default(), inherited: INHERITED_FIELDS.into() };
        left_out = empty.inherit_from(&policies.get(DEFAULT_POLICY).unwrap_or_default());
        // `kubectl apply` may not remove a field that the stored policy has, so the suggestion has it too.
        let stored = policies.declared().find_map(|(other, decoded)| decoded.as_ref().ok().filter(|_| other == name));
        given =
            INHERITED_FIELDS.into_iter().filter(|field| !stored.unwrap_or(&empty).inherited.contains(field)).collect();
    }
    let (mut spec, left_out) = (json!(policy), json!(left_out));
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|field, value| given.contains(&field.as_str()) || *value != left_out[field]);
    }
    spec
}

fn add_resources(context: &DoctorContext, policy: &mut Policy, reasons: &mut Vec<String>) {
    let mut seen = BTreeSet::new();
    for (node, name) in
        context.snapshot.all_nodes().flat_map(|node| node.advertised_resources().map(move |(name, _)| (node, name)))
    {
        let vendor = match resource_kind(name, policy) {
            Some(ResourceKind::Unknown) if inventory::is_for_virtual_machines(name) => Some(Vendor::Nvidia),
            Some(ResourceKind::Unknown) if inventory::has_idle_card(node, policy) => None,
            Some(ResourceKind::NamedLikeGpu) => name.contains("rocm").then_some(Vendor::Amd),
            _ => continue,
        };
        match vendor {
            Some(vendor) => {
                policy.other_resources.push(OtherResource { name: name.to_owned().into(), vendor });
                reasons.push(format!("{} is a GPU that does not arrive through NVIDIA_VISIBLE_DEVICES.", Quoted(name)));
            }
            // A network card that was taken for a GPU would open the leak, so only a person may decide.
            None if seen.insert(name) => reasons.push(format!(
                "If {} is a GPU, add it to extraResources if its plugin sets NVIDIA_VISIBLE_DEVICES, and otherwise to \
                 otherResources.",
                Quoted(name)
            )),
            None => {}
        }
    }
}

fn count_gpus(context: &DoctorContext, has_chosen_count: bool, policy: &mut Policy, reasons: &mut Vec<String>) {
    let counts =
        context.gpu_nodes.iter().flat_map(|node| WHOLE_GPUS.map(|name| node.schedulable_supply(name).capacity));
    let Some(most) = counts.max().filter(|most| *most > 0).map(|most| most.min(MOST_GPUS_PER_NODE)) else { return };
    // A value that the admin chose may stand for a pool that is scaled to zero, so it is only ever raised.
    if most > policy.gpus_per_node || !has_chosen_count {
        policy.gpus_per_node = most;
    }
    reasons.push(format!(
        "The largest node has {}, and a pod that takes gpusPerNode may be privileged. If a pool with larger nodes \
         is scaled to zero, raise that.",
        counted(most, "GPU")
    ));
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

fn choose_class(context: &DoctorContext, stack: &[StackDaemonSet], policy: &mut Policy, reasons: &mut Vec<String>) {
    let Some(classes) = &context.snapshot.runtime_classes else { return };
    let current = policy.runtime_class_name.clone();
    let works = |name: &&String| runtime::can_start_pods(context, name);
    if current.is_empty() {
        return;
    }
    if let Some(name) = runtime::other_class_of_device_plugin(context, stack, &current) {
        reasons.push(format!("The device plugin runs under the RuntimeClass {}.", Quoted(name)));
        policy.runtime_class_name = name.to_string();
        return;
    }
    if works(&&current) {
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
