//! What a taint's name says about its purpose.

use crate::k8s::Taint;

const CONTROL_PLANE: &[&str] =
    &["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "CriticalAddonsOnly"];
const SPOT: &[&str] =
    &["kubernetes.azure.com/scalesetpriority", "cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible"];
const REPAIR_WORDS: &[&str] = &["amd-dcm", "unhealthy", "upgrade", "maintenance", "drain", "not-ready", "error"];
const GPU_WORDS: &[&str] = &["gpu", "nvidia", "accelerator"];
const OWNER_WORDS: &[&str] = &["team", "tenant", "owner", "project", "customer", "group", "user", "reserv"];

/// What a taint is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TaintPurpose {
    ControlPlane,
    /// The node may be taken away, and each workload must agree to that.
    Spot,
    /// The node is out of service, and nobody should be told to tolerate that.
    Repair,
    Gpu,
    Unknown,
}

impl TaintPurpose {
    /// Guesses a taint's purpose from its key.
    pub fn of(taint: &Taint) -> Self {
        let text = format!("{}={}", taint.key, taint.value).to_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
        match taint.key.as_str() {
            key if CONTROL_PLANE.contains(&key) => Self::ControlPlane,
            key if SPOT.contains(&key) => Self::Spot,
            _ if has_any(REPAIR_WORDS) => Self::Repair,
            _ if has_any(GPU_WORDS) => Self::Gpu,
            _ => Self::Unknown,
        }
    }
}

/// Whether a taint may keep its nodes for someone other than the pods of this namespace. A GPU in its value proves
/// nothing, as `dedicated=gpu-research` shows.
pub fn may_belong_to_others(taint: &Taint, namespace: &str) -> bool {
    let (key, value) = (taint.key.to_lowercase(), taint.value.to_lowercase());
    let key_has = |words: &[&str]| words.iter().any(|word| key.contains(word));
    let is_for_all_gpu_pods = (key_has(GPU_WORDS) && !key_has(OWNER_WORDS)) || GPU_WORDS.contains(&&*value);
    match TaintPurpose::of(taint) {
        TaintPurpose::Gpu | TaintPurpose::Unknown => !is_for_all_gpu_pods && value != namespace,
        TaintPurpose::ControlPlane => true,
        TaintPurpose::Spot | TaintPurpose::Repair => false,
    }
}

/// The toleration for exactly this taint, in YAML.
pub fn toleration_for(Taint { key, value, effect }: &Taint) -> String {
    let condition = if value.is_empty() { "operator: Exists".into() } else { format!("value: {value:?}") };
    format!("{{key: {key}, {condition}, effect: {effect}}}")
}
