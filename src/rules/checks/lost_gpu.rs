//! `lost-gpu`: a container that holds no GPU seems to expect one. It may have worked through the very
//! leak that we close, and its author should hear that from us and not from a slow job.

use super::check::{Check, Excusal};
use crate::gpu::{
    ClassifiedContainer, ClassifiedPod, ContainerRole, Holding, RequestError, ResourceKind, is_nvidia_handler,
    variables,
};
use crate::policy::{CheckAction, ContainerMatcher, ExpiryState};
use crate::rules::rule_match::{FOR_NODE_AGENTS, RuleMatch, request_a_gpu};
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "lost-gpu", summary: "A container seems to expect a GPU that it does not request" },
    default_action: CheckAction::Warn,
    excusal: Excusal::EachContainer,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let holders = || pod.containers.iter().filter(|container| container.has_gpu());
    let is_requested_for_init = |container: &ClassifiedContainer| {
        container.role == ContainerRole::Init && container.holding != Holding::Unrequested
    };
    let init_holder = holders().next().filter(|_| holders().all(is_requested_for_init));
    let expired: Vec<_> = (pod.policy.allow_unrequested.iter())
        .filter(|entry| entry.state(pod.facts.now) == ExpiryState::RunOut)
        .filter(|entry| entry.matches_pod(pod.input.namespace, &pod.metadata.labels))
        .collect();
    let matches =
        pod.holding(Holding::Nothing).filter(|container| !container.has_invalid_request()).filter_map(|container| {
            expired_permission(&expired, container)
                .or_else(|| unknown_resource(container))
                .or_else(|| resource_named_like_gpu(container))
                .or_else(|| without_koordinator(pod, container))
                .or_else(|| companion_alone(container))
                .or_else(|| idle_fraction(pod, container))
                .or_else(|| node_agent(pod, container))
                .or_else(|| held_by_init_container(init_holder?, container))
                .or_else(|| amd_device(pod, container))
        });
    let matches: Vec<_> = matches.collect();
    if !matches.is_empty() || pod.containers.iter().any(|one| one.has_gpu() || one.has_invalid_request()) {
        return matches;
    }
    // These signs say little where a container holds a GPU, because charts give them to all of a pod's containers.
    Vec::from_iter(unused_claim(pod).or_else(|| driver_capabilities(pod)).or_else(|| nvidia_class(pod)))
}

fn expired_permission<'a>(expired: &[&ContainerMatcher], container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    let entry = expired.iter().find(|entry| entry.matches_container(container.name(), &container.spec.image))?;
    let cause =
        format!("GPUs are hidden, because its entry in allowUnrequested ran out on {}", entry.expires_at.as_ref()?);
    Some(RuleMatch::on(container, "", cause, concat!("Ask to have that renewed, or ", request_a_gpu!(), ".")))
}

fn resource_named_like_gpu<'a>(container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    let (name, _) = container.requested(ResourceKind::NamedLikeGpu).next()?;
    let cause = format!("{} is not known to be a GPU, so NVIDIA's GPUs are hidden", Quoted(name));
    let fix = "If it is one, ask your cluster admin to list it in extraResources or otherResources.";
    Some(RuleMatch::on(container, "/resources", cause, fix))
}

fn amd_device<'a>(pod: &ClassifiedPod, container: &ClassifiedContainer) -> Option<RuleMatch<'a>> {
    let index = pod.amd_device_mount(container).filter(|_| !pod.is_gpu_pod())?;
    let cause = "/dev/kfd is mounted, but no GPU is requested, so the pod is not placed or treated as a GPU pod";
    let fix = "To use an AMD GPU, put \"amd.com/gpu: 1\" under resources.limits.";
    Some(RuleMatch::on(container, &format!("/volumeMounts/{index}"), cause, fix))
}

fn unused_claim<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let mut references = pod.spec.resource_claims.iter().filter(|_| !pod.facts.drops_claims());
    let reference =
        references.find(|reference| pod.facts.claim(reference).is_some_and(|claim| claim.gives_gpu(pod.policy)))?;
    let cause = format!("no container names the GPU claim {}, so GPUs are hidden", Quoted(&reference.name));
    let fix = "List the claim under resources.claims of the container that needs it.";
    Some(RuleMatch::new(pod.ordinary_containers(), "/spec/resourceClaims", cause, fix))
}

/// The containers that do not get the driver's libraries through `allowDriverLibraries`.
fn without_driver<'p, 'a>(pod: &'p ClassifiedPod<'a>) -> impl Iterator<Item = &'p ClassifiedContainer<'a>> {
    pod.containers.iter().filter(|container| !variables::keeps_driver_libraries(container))
}

fn driver_capabilities<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let (container, index) = without_driver(pod).find_map(|one| Some((one, one.spec.env.driver_capabilities?)))?;
    let cause = "NVIDIA_DRIVER_CAPABILITIES is set, but no GPU is requested, so GPUs are hidden";
    Some(RuleMatch::on(container, &format!("/env/{index}"), cause, fix_for(pod)))
}

fn nvidia_class<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let (name, class) = (&*pod.spec.runtime_class_name, pod.runtime_class()?);
    // Where classes are not known, the name stands for the handler.
    let handler = if class.handler.is_empty() { name } else { &class.handler };
    (is_nvidia_handler(handler) && without_driver(pod).count() == pod.containers.len()).then(|| {
        let cause = format!("the runtime class is {}, but no GPU is requested, so GPUs are hidden", Quoted(name));
        RuleMatch::new(pod.ordinary_containers(), "/spec/runtimeClassName", cause, fix_for(pod))
    })
}

fn fix_for(pod: &ClassifiedPod) -> &'static str {
    if pod.is_daemon_set_pod() {
        FOR_NODE_AGENTS
    } else {
        concat!("To use one, ", request_a_gpu!(), "; to share one, ask for allowUnrequested.")
    }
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
