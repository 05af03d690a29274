//! `lost-gpu`: a container that holds no GPU seems to expect one. It may have worked through the very
//! leak that we close, and its author should hear that from us and not from a slow job.

use crate::engine::hit::{FOR_NODE_AGENTS, Hit, request_a_gpu};
use crate::engine::member::{Holding, Member, RequestError, Role};
use crate::engine::requests::Meaning;
use crate::engine::subject::Subject;
use crate::text::Quoted;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let holders = || subject.members.iter().filter(|member| member.has_gpu());
    let is_requested_for_init = |member: &Member| member.role == Role::Init && member.holding != Holding::Unrequested;
    let init_holder = holders().next().filter(|_| holders().all(is_requested_for_init));
    let hits = subject.holding(Holding::Nothing).filter(|member| !member.has_invalid_request()).filter_map(|member| {
        unknown_resource(member)
            .or_else(|| without_koordinator(subject, member))
            .or_else(|| companion_alone(member))
            .or_else(|| idle_fraction(subject, member))
            .or_else(|| node_agent(subject, member))
            .or_else(|| held_by_init_container(init_holder?, member))
    });
    hits.collect()
}

fn unknown_resource<'a>(member: &Member) -> Option<Hit<'a>> {
    let (name, _) = member.requested(Meaning::Unknown).next()?;
    let cause = format!("{} is not known to be a GPU, so GPUs are hidden", Quoted(name));
    let fix = "If you mean one, check the spelling (nvidia.com/gpu), or ask your cluster admin to list the name in extraResources.";
    Some(Hit::on(member, "/resources", cause, fix))
}

fn without_koordinator<'a>(subject: &Subject, member: &Member) -> Option<Hit<'a>> {
    let (name, _) =
        member.failing_requests().find(|(_, error)| matches!(error, RequestError::NotPlacedByKoordinator))?;
    let cause = format!("{} gives a GPU only if Koordinator places the pod, so GPUs are hidden", Quoted(name));
    let fix = match subject.pinned_node_name() {
        Some(_) => "Remove nodeName, and set schedulerName to koord-scheduler.",
        None => "Set schedulerName to koord-scheduler, or ask your cluster admin to list the name in extraResources.",
    };
    Some(Hit::on(member, "/resources", cause, fix))
}

fn companion_alone<'a>(member: &Member) -> Option<Hit<'a>> {
    let (name, _) = member.requested(Meaning::Companion).next()?;
    let cause = format!("{} only sizes a GPU and does not request one, so GPUs are hidden", Quoted(name));
    let count = match name.split_once('/') {
        Some(("volcano.sh", _)) => "volcano.sh/vgpu-number",
        Some(("amd.com", _)) => "amd.com/gpu",
        Some(("aliyun.com", _)) => "aliyun.com/gpu-mem",
        Some(("tencent.com", _)) => "tencent.com/vcuda-core",
        _ => "nvidia.com/gpu",
    };
    Some(Hit::on(member, "/resources", cause, format!("Put \"{count}: 1\" beside it.")))
}

fn idle_fraction<'a>(subject: &Subject, member: &Member) -> Option<Hit<'a>> {
    let key = member.fraction_annotation?;
    let cause =
        format!("the annotation {} gives a GPU only if KAI or Run:ai places the pod, so GPUs are hidden", Quoted(key));
    let fix = match subject.pinned_node_name() {
        Some(_) => "Remove nodeName, and set schedulerName to kai-scheduler or runai-scheduler.",
        None => "Set schedulerName to kai-scheduler or runai-scheduler, unless an operator does that for you.",
    };
    Some(Hit::new([member], "/metadata/annotations", cause, fix))
}

fn node_agent<'a>(subject: &Subject, member: &Member) -> Option<Hit<'a>> {
    // These vendors' plugins mount the same folders and have no use for NVIDIA's devices.
    if member.container.image.split('/').any(|part| matches!(part, "rocm" | "intel")) {
        return None;
    }
    let (index, folder) = subject.host_paths.mounted_by(member.container).find_map(|(index, source)| {
        let inside = source.split_once("kubelet/")?.1.split('/').next()?;
        Some((index, ["pod-resources", "device-plugins"].into_iter().find(|folder| *folder == inside)?))
    })?;
    let cause =
        format!("GPUs are hidden, though the kubelet's {folder} folder is mounted, as by a GPU monitor or plugin");
    Some(Hit::on(member, &format!("/volumeMounts/{index}"), cause, FOR_NODE_AGENTS))
}

fn held_by_init_container<'a>(holder: &Member, member: &Member) -> Option<Hit<'a>> {
    (member.role == Role::Ordinary).then(|| {
        let cause = format!("GPUs are hidden, because only the init container {} requests one", Quoted(holder.name()));
        Hit::on(member, "", cause, concat!("To use a GPU here too, ", request_a_gpu!(), "."))
    })
}
