//! What `doctor --probe` reports.

use std::collections::BTreeMap;

use serde::Serialize;

use super::container_state::PodEnding;
use super::pod_runner::PodRun;
use super::target::ProbeTarget;
use crate::diagnose::doctor::fault::{Fault, FaultId};
use crate::diagnose::report::Gaps;
use crate::text::clip;

/// The most characters of a message from a node that are shown.
const LONGEST_MESSAGE: usize = 600;

/// The report of `doctor --probe`. It serializes as `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbeReport {
    pub namespace: String,
    pub image: String,
    pub pods: Vec<ProbeResult>,
    pub faults: Vec<Fault>,
    pub not_seen: Gaps,
    #[serde(rename = "interrupted")]
    pub is_interrupted: bool,
    /// The names of the pods that could not be removed.
    pub left_behind: Vec<String>,
}

/// What one pod found.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbeResult {
    pub pool: Option<String>,
    pub node: String,
    /// The resource of which the pod requested one. `None` is the pod without a request.
    pub request: Option<String>,
    pub outcome: ProbeVerdict,
    /// The GPUs' device files that the container had. `None` means that it did not run.
    pub devices: Option<Vec<String>>,
}

/// The verdict on one pod.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeVerdict {
    Passed,
    Failed,
    ImageNotPulled,
    NoShell,
    NoFreeGpu,
    NotRun,
}

impl ProbeReport {
    /// Starts a report that has no results yet.
    pub fn new(namespace: &str, image: &str, not_seen: Gaps) -> Self {
        let (namespace, image) = (namespace.to_owned(), image.to_owned());
        Self { namespace, image, pods: vec![], faults: vec![], not_seen, is_interrupted: false, left_behind: vec![] }
    }

    /// Judges what the pods found.
    pub fn add_runs(&mut self, runs: impl Iterator<Item = (ProbeTarget, PodRun)>) {
        let mut faulty_nodes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (target, PodRun { ending, left_behind }) in runs {
            let (outcome, devices) = match ending {
                PodEnding::Listed(devices) => {
                    let fault = fault_of(&target, &devices);
                    fault.inspect(|fault| faulty_nodes.entry(*fault).or_default().push(target.node.clone()));
                    (if fault.is_some() { ProbeVerdict::Failed } else { ProbeVerdict::Passed }, Some(devices))
                }
                ending => (self.note_missing_answer(ending, &target.node), None),
            };
            if let Some((name, error)) = left_behind {
                let command = format!("kubectl -n {} delete pod {name}", self.namespace);
                self.not_seen.note_blind_spot(format!("A pod could not be removed: {error}. Run: {command}"));
                self.left_behind.push(name);
            }
            let ProbeTarget { pool, node, request, .. } = target;
            self.pods.push(ProbeResult { pool, node, request, outcome, devices });
        }
        self.faults.extend(faulty_nodes.into_iter().map(|((id, cause, fix), nodes)| {
            Fault::on_nodes(id, &Vec::from_iter(nodes.iter().map(String::as_str)), cause, fix)
        }));
    }

    fn note_missing_answer(&mut self, ending: PodEnding, node: &str) -> ProbeVerdict {
        let image = &self.image;
        let (outcome, cause) = match ending {
            PodEnding::ImageNotPulled(message) => {
                (ProbeVerdict::ImageNotPulled, format!("The image {image} could not be pulled: {}", sentence(&message)))
            }
            PodEnding::NoShell => {
                (ProbeVerdict::NoShell, format!("The image {image} has no shell. Give one that has the program sh."))
            }
            PodEnding::NoFreeGpu => (ProbeVerdict::NoFreeGpu, "Another pod took the free GPU first.".into()),
            PodEnding::Failed(message) => {
                (ProbeVerdict::NotRun, format!("A pod gave no answer: {}", sentence(&message)))
            }
            PodEnding::Interrupted | PodEnding::Listed(_) => {
                (ProbeVerdict::NotRun, "The probe was interrupted.".into())
            }
        };
        let gap = self.not_seen.note_imprecision(format!("{cause} Nodes:"));
        gap.may_hide_findings = outcome != ProbeVerdict::NoFreeGpu;
        gap.objects.push(node.to_owned());
        gap.objects.dedup();
        outcome
    }
}

fn sentence(message: &str) -> String {
    format!("{}.", clip(message.trim_end_matches('.'), LONGEST_MESSAGE))
}

/// The fault that these device files show, with its cause and its fix.
fn fault_of(target: &ProbeTarget, devices: &[String]) -> Option<(FaultId, &'static str, &'static str)> {
    // An NVIDIA GPU may bring a render node beside its own file, and other vendors' GPUs have only that.
    let count = |start| devices.iter().filter(|name| name.starts_with(start)).count();
    let (nvidia, render_nodes) = (count("/dev/nvidia"), count("/dev/dri/"));
    let wanted = usize::from(target.request.is_some());
    let own = if target.is_nvidia { nvidia } else { render_nodes };
    if wanted == 0 && !devices.is_empty() {
        Some((
            FaultId::VoidIgnored,
            "A container with no request and NVIDIA_VISIBLE_DEVICES=void had GPUs, so admission cannot hide them.",
            "Look for what adds devices to every container: the runtime's base spec, an OCI hook or NRI plugin, or a \
             DOCKER_RESOURCE variable in the image.",
        ))
    } else if own > wanted {
        Some((
            FaultId::AllocationIgnored,
            "A container that requested one GPU had more than one.",
            "Make the device plugin and the runtime agree. If the plugin's deviceListStrategy uses CDI, switch CDI on \
             in the container runtime, or set the strategy to envvar.",
        ))
    } else if own < wanted {
        Some((
            FaultId::AllocationMissing,
            "A container that requested one GPU had none.",
            "Check that the policy's runtimeClassName leads to NVIDIA's runtime, or that the container runtime has CDI \
             switched on if the device plugin uses it.",
        ))
    } else {
        None
    }
}
