//! What judging a pod can cost, in steps of about a nanosecond. The pod's size does not tell, because its names meet
//! every pattern of the policy, and its constraints meet every node.

use super::verdict::{Rule, Verdict};
use crate::gpu::{Facts, Input, Operation, is_extended};
use crate::k8s::Pod;
use crate::policy::{Glob, Policy};

/// The id and summary of the denial of a pod that costs too much.
pub const RULE: Rule = Rule { id: "too-large", summary: "A pod is too large to compare with the policy's patterns" };

const MOST_MATCHING_STEPS: u64 = 1_000_000_000;
const STEPS_PER_NODE_COMPARISON: u64 = 20;

/// An estimate of the most steps that `evaluate` takes, beside those that grow only with the pod's size.
pub fn evaluation_steps(input: &Input, policy: &Policy, facts: Facts) -> u64 {
    let spec = &input.stored_pod().spec;
    let constraints = spec.tolerations.iter().count() + spec.node_selector.iter().count() + spec.affinity.size();
    let comparisons = constraints as u64 * (facts.nodes.count() + policy.taints.len()) as u64;
    matching_steps(input, policy, facts).saturating_add(comparisons * STEPS_PER_NODE_COMPARISON)
}

/// The denial of a pod for which matching the policy's patterns could take seconds.
pub fn refusal(input: &Input, policy: &Policy, facts: Facts) -> Option<Verdict> {
    const EXPLANATION: &str = "this pod's names and images are too long, or too many, to compare with the policy's \
                               patterns. Shorten them, or ask your cluster admin for simpler patterns.";
    (matching_steps(input, policy, facts) > MOST_MATCHING_STEPS).then(|| Verdict::unjudged(RULE, EXPLANATION))
}

/// The amounts of each kind of text that patterns meet, or the steps that patterns take for each unit of it.
#[derive(Default)]
struct PatternInputs {
    labels: u64,
    namespace: u64,
    container_names: u64,
    images: u64,
    resources_and_classes: u64,
}

fn matching_steps(input: &Input, policy: &Policy, facts: Facts) -> u64 {
    let steps = steps_per_unit(policy);
    let old = match input.operation {
        Operation::Update { old } | Operation::Debug { old } => Some(old),
        Operation::Create(_) | Operation::Running(_) => None,
    };
    let mut texts = PatternInputs { namespace: length(input.namespace), ..PatternInputs::default() };
    old.into_iter().chain([input.pod]).for_each(|pod| add_texts(&mut texts, pod, facts));
    let products = [
        steps.labels.saturating_mul(texts.labels),
        steps.namespace.saturating_mul(texts.namespace),
        steps.container_names.saturating_mul(texts.container_names),
        steps.images.saturating_mul(texts.images),
        steps.resources_and_classes.saturating_mul(texts.resources_and_classes),
    ];
    products.into_iter().fold(0, u64::saturating_add)
}

fn steps_per_unit(policy: &Policy) -> PatternInputs {
    let other_resources = policy.other_resources.iter().map(|other| &other.name);
    let globs = policy.extra_resources.iter().chain(other_resources).chain(&policy.extra_device_classes);
    let mut steps =
        PatternInputs { resources_and_classes: globs.map(Glob::steps_per_character).sum(), ..PatternInputs::default() };
    let once = policy.allow_unrequested.iter().chain(&policy.allow_driver_libraries).map(|matcher| (matcher, 1));
    let for_each_check = policy.exceptions.iter().map(|exception| (&exception.matcher, exception.checks.len() as u64));
    for (matcher, times) in once.chain(for_each_check) {
        let of = |globs: &Option<Vec<Glob>>| times * globs.iter().flatten().map(Glob::steps_per_character).sum::<u64>();
        steps.labels += times * matcher.pod_labels.as_ref().map_or(0, |labels| labels.len() as u64);
        steps.namespace += of(&matcher.namespaces);
        steps.container_names += times + of(&matcher.containers);
        steps.images += of(&matcher.images);
    }
    steps
}

fn add_texts(texts: &mut PatternInputs, Pod { metadata, spec, .. }: &Pod, facts: Facts) {
    texts.labels += metadata.labels.iter().count() as u64;
    for container in spec.init_containers.iter().chain(spec.containers.iter()).chain(spec.ephemeral_containers.iter()) {
        texts.container_names += length(&container.name);
        texts.images += length(&container.image);
        let resources = container.resources.quantities().map(|(name, _)| name).filter(|name| is_extended(name));
        texts.resources_and_classes += resources.map(length).sum::<u64>();
    }
    let claims = spec.resource_claims.iter().filter_map(|reference| facts.claim(reference));
    texts.resources_and_classes +=
        claims.flat_map(|claim| &claim.device_classes).map(|class| length(class)).sum::<u64>();
}

/// Even an empty text costs a step.
fn length(text: &str) -> u64 {
    text.len() as u64 + 1
}
