//! `device-annotation`: CRI-O, NVIDIA's NRI plugin, KAI and GKE's device injector all hand out GPUs
//! by pod annotation, whatever NVIDIA_VISIBLE_DEVICES says.

use std::collections::HashMap;

use json_patch::jsonptr::Token;

use crate::engine::hit::{FOR_GPUDIRECT, Hit, request_a_gpu};
use crate::engine::member::{Holding, Member};
use crate::engine::requests::KATA_GPU;
use crate::engine::subject::Subject;
use crate::text::Quoted;

/// After this many hits a further one names one container only, or the work would be annotations times containers.
const FULLY_NAMED: usize = 16;

enum Reach<'a> {
    Pod,
    Container(&'a str),
}

/// The chart's registration sends us updates of these prefixes only; keep the two alike.
fn reach<'a>(key: &'a str, value: &str) -> Option<Reach<'a>> {
    let (domain, name) = key.split_once('/').unwrap_or((key, ""));
    let container = name.strip_prefix("container.");
    match domain {
        "cdi.k8s.io" if !name.is_empty() => Some(Reach::Pod),
        "nvidia.cdi.k8s.io" => Some(container.map_or(Reach::Pod, Reach::Container)),
        "nvidia.com" => container?.strip_suffix(".gpus.devices").map(Reach::Container),
        // The value is YAML, in which escapes and doubled slashes can spell the path in many ways.
        "devices.gke.io" if value.contains("nvidia") || value.contains(['\\', '!']) => {
            Some(container.map_or(Reach::Pod, Reach::Container))
        }
        _ => None,
    }
}

pub fn find<'a>(subject: &'a Subject<'a>) -> Vec<Hit<'a>> {
    let annotations = subject.metadata.annotations.iter();
    let mut guarded = annotations.filter_map(|(key, value)| Some((key, value, reach(key, value)?))).peekable();
    if guarded.peek().is_none() {
        return Vec::new();
    }
    let restricted: Vec<&Member> = subject.restricted().collect();
    let by_name: HashMap<_, _> = restricted.iter().map(|member| (member.name(), *member)).collect();
    let uses_kata =
        subject.members.iter().any(|member| member.requests.get(KATA_GPU).is_some_and(|request| request.count > 0));

    let mut hits = Vec::new();
    for (key, value, reach) in guarded {
        let reached = match reach {
            Reach::Pod => restricted.as_slice(),
            Reach::Container(name) => by_name.get(name).map_or(&[][..], std::slice::from_ref),
        };
        // The binder writes this one when it places a fraction.
        let is_assignment = subject.question.is_running()
            && key.starts_with("nvidia.com/")
            && reached.iter().all(|member| member.holding == Holding::Fraction);
        if reached.is_empty() || is_assignment || (uses_kata && names_only_kata_gpus(value)) {
            continue;
        }
        let fix = if key.starts_with("devices.gke.io/container.tcpx") {
            FOR_GPUDIRECT
        } else {
            concat!("Remove it; to use a GPU, ", request_a_gpu!(), ".")
        };
        let hit = Hit::new(
            reached.iter().copied().take(if hits.len() < FULLY_NAMED { usize::MAX } else { 1 }),
            format!("/metadata/annotations/{}", Token::new(key).encoded()),
            format!("the annotation {} can take GPUs without a request", Quoted(key)),
            fix,
        );
        hits.push(hit.with_evidence([key, value]));
    }
    hits
}

fn names_only_kata_gpus(value: &str) -> bool {
    let is_kata_gpu = |device: &str| {
        device.trim().split_once('=').is_some_and(|(kind, id)| kind == KATA_GPU && !id.contains(['/', '=']))
    };
    value.split(',').all(is_kata_gpu)
}
