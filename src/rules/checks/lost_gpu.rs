//! `lost-gpu`: a container that holds no GPU seems to expect one. It may have worked through the very
//! leak that we close, and its author should hear that from us and not from a slow job.

use super::check::Check;
use crate::gpu::{ClassifiedContainer, ClassifiedPod, ContainerRole, Holding, RequestError, ResourceKind};
use crate::policy::CheckAction;
use crate::rules::rule_match::{FOR_NODE_AGENTS, RuleMatch, request_a_gpu};
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "lost-gpu", summary: "A container seems to expect a GPU that it does not request" },
    default_action: CheckAction::Warn,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let holders = || pod.containers.iter().filter(|container| container.has_gpu());
    let is_requested_for_init = |container: &ClassifiedContainer| {
        container.role == ContainerRole::Init && container.holding != Holding::Unrequested
    };
    let init_holder = holders().next().filter(|_| holders().all(is_requested_for_init));
    let matches =
        pod.holding(Holding::Nothing).filter(|container| !container.has_invalid_request()).filter_map(|container| {
            unknown_resource(container)
                .or_else(|| without_koordinator(pod, container))
                .or_else(|| companion_alone(container))
                .or_else(|| idle_fraction(pod, container))
                .or_else(|| node_agent(pod, container))
                .or_else(|| held_by_init_container(init_holder?, container))
        });
    matches.collect()
}

fn unknown_resource<'a>(container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    let (name, _) = container.requested(ResourceKind::Unknown).next()?;
    let cause = format!("{} is not known to be a GPU, so GPUs are hidden", Quoted(name));
    let fix = "If you mean one, check the spelling (nvidia.com/gpu), or ask your cluster admin to list the name in extraResources.";
    Some(RuleMatch::on(container, "/resources", cause, fix))
}

fn without_koordinator<'a>(pod: &ClassifiedPod, container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    let (name, _) =
        container.failing_requests().find(|(_, error)| matches!(error, RequestError::NotPlacedByKoordinator))?;
    let cause = format!("{} gives a GPU only if Koordinator places the pod, so GPUs are hidden", Quoted(name));
    let fix = match pod.pinned_node_name() {
        Some(_) => "Remove nodeName, and set schedulerName to koord-scheduler.",
        None => "Set schedulerName to koord-scheduler, or ask your cluster admin to list the name in extraResources.",
    };
    Some(RuleMatch::on(container, "/resources", cause, fix))
}

fn companion_alone<'a>(container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    let (name, _) = container.requested(ResourceKind::Companion).next()?;
    let cause = format!("{} only sizes a GPU and does not request one, so GPUs are hidden", Quoted(name));
    let count = match name.split_once('/') {
        Some(("volcano.sh", _)) => "volcano.sh/vgpu-number",
        Some(("amd.com", _)) => "amd.com/gpu",
        Some(("aliyun.com", _)) => "aliyun.com/gpu-mem",
        Some(("tencent.com", _)) => "tencent.com/vcuda-core",
        _ => "nvidia.com/gpu",
    };
    Some(RuleMatch::on(container, "/resources", cause, format!("Put \"{count}: 1\" beside it.")))
}

fn idle_fraction<'a>(pod: &ClassifiedPod, container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    let key = container.fraction_annotation?;
    let cause =
        format!("the annotation {} gives a GPU only if KAI or Run:ai places the pod, so GPUs are hidden", Quoted(key));
    let fix = match pod.pinned_node_name() {
        Some(_) => "Remove nodeName, and set schedulerName to kai-scheduler or runai-scheduler.",
        None => "Set schedulerName to kai-scheduler or runai-scheduler, unless an operator does that for you.",
    };
    Some(RuleMatch::new([container], "/metadata/annotations", cause, fix))
}

fn node_agent<'a>(pod: &ClassifiedPod, container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    // These vendors' plugins mount the same folders and have no use for NVIDIA's devices.
    if container.spec.image.split('/').any(|part| matches!(part, "rocm" | "intel")) {
        return None;
    }
    let (index, folder) = pod.host_paths.mounted_by(container.spec).find_map(|(index, host_path)| {
        let inside = host_path.split_once("kubelet/")?.1.split('/').next()?;
        Some((index, ["pod-resources", "device-plugins"].into_iter().find(|folder| *folder == inside)?))
    })?;
    let cause =
        format!("GPUs are hidden, though the kubelet's {folder} folder is mounted, as by a GPU monitor or plugin");
    Some(RuleMatch::on(container, &format!("/volumeMounts/{index}"), cause, FOR_NODE_AGENTS))
}

fn held_by_init_container<'a>(holder: &ClassifiedContainer, container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    (container.role == ContainerRole::Ordinary).then(|| {
        let cause = format!("GPUs are hidden, because only the init container {} requests one", Quoted(holder.name()));
        RuleMatch::on(container, "", cause, concat!("To use a GPU here too, ", request_a_gpu!(), "."))
    })
}
