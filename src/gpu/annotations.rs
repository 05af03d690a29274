//! The pod annotations that hand out GPUs, or that ask for a fraction of one.
//!
//! Keys are patterns in which one `*` may stand for any text. The chart's match condition is generated from them.

/// Koordinator's scheduler records its allocation here, and its runtime hook sets the variable from it.
pub const KOORDINATOR_ASSIGNMENT: &str = "scheduling.koordinator.sh/device-allocated";
/// KAI's binder records the GPUs of one container's fraction here.
pub const FRACTION_ASSIGNMENT: &str = "nvidia.com/container.*.gpus.devices";
/// The keys that runtimes read CDI devices from.
pub const CDI_DEVICES: &str = "cdi.k8s.io/*";

/// These keys ask for a fraction for one container of the pod.
pub const POD_FRACTIONS: &[&str] = &["gpu-fraction", "gpu-memory"];
/// This key says which container that is.
pub const FRACTION_CONTAINER: &str = "gpu-fraction-container-name";
/// These keys ask for a fraction for the container that they name.
pub const CONTAINER_FRACTIONS: &[&str] = &[
    "nvidia.com/container.*.gpu-memory.request",
    "nvidia.com/container.*.gpu-memory.limit",
    "kai.scheduler/container.*.gpu-memory.portion.limit",
];
/// These keys tell the binder what to allocate, and where to write it.
const FRACTION_SETTINGS: &[&str] = &[FRACTION_CONTAINER, "gpu-fraction-num-devices", "runai/shared-gpu-configmap"];

/// How the key of a device annotation names the containers that it is for.
#[derive(Clone, Copy)]
enum Addressing {
    WholePod,
    /// The `*` is a container's name.
    ContainerName,
    /// The `*` is empty, `/pod` or `/container.NAME`.
    Suffix,
}

/// The values of a device annotation that can give a GPU.
#[derive(Clone, Copy)]
enum DangerousValues {
    Any,
    /// The value names paths, and only NVIDIA's matter.
    NvidiaPaths,
}

const DEVICE_ANNOTATIONS: &[(&str, Addressing, DangerousValues)] = &[
    (CDI_DEVICES, Addressing::WholePod, DangerousValues::Any),
    ("nvidia.cdi.k8s.io*", Addressing::Suffix, DangerousValues::Any),
    (FRACTION_ASSIGNMENT, Addressing::ContainerName, DangerousValues::Any),
    (KOORDINATOR_ASSIGNMENT, Addressing::WholePod, DangerousValues::Any),
    ("devices.gke.io*", Addressing::Suffix, DangerousValues::NvidiaPaths),
    ("io.kubernetes.cri-o.Devices", Addressing::WholePod, DangerousValues::NvidiaPaths),
    // containerd's NRI injector takes a device's numbers from the value, so the path proves nothing.
    ("devices.nri.io*", Addressing::Suffix, DangerousValues::Any),
    ("devices.noderesource.dev*", Addressing::Suffix, DangerousValues::Any),
    ("cdi-devices.nri.io*", Addressing::Suffix, DangerousValues::Any),
    ("cdi-devices.noderesource.dev*", Addressing::Suffix, DangerousValues::Any),
    // The same injector adds mounts, which NVIDIA's runtime can take for requests.
    ("mounts.nri.io*", Addressing::Suffix, DangerousValues::NvidiaPaths),
    ("mounts.noderesource.dev*", Addressing::Suffix, DangerousValues::NvidiaPaths),
];

/// The containers that a device annotation gives GPUs to.
pub enum Recipients<'a> {
    AllContainers,
    Container(&'a str),
}

/// Returns the text that the pattern's `*` stands for, if the key matches the pattern.
pub fn capture<'a>(pattern: &str, key: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((start, end)) => key.strip_circumfix(start, end),
        None => (key == pattern).then_some(""),
    }
}

/// Returns the containers that an annotation gives GPUs to. `None` means that it gives no GPU.
pub fn recipients<'a>(key: &'a str, value: &str) -> Option<Recipients<'a>> {
    let (captured, addressing, values) = DEVICE_ANNOTATIONS
        .iter()
        .find_map(|&(pattern, addressing, values)| Some((capture(pattern, key)?, addressing, values)))?;
    // The value is YAML, in which escapes and tags can spell a path in many ways.
    if matches!(values, DangerousValues::NvidiaPaths) && !value.contains("nvidia") && !value.contains(['\\', '!']) {
        return None;
    }
    match addressing {
        Addressing::WholePod => Some(Recipients::AllContainers),
        Addressing::ContainerName => Some(Recipients::Container(captured)),
        Addressing::Suffix if !captured.is_empty() && !captured.starts_with('/') => None,
        Addressing::Suffix => {
            Some(captured.strip_prefix("/container.").map_or(Recipients::AllContainers, Recipients::Container))
        }
    }
}

/// Whether KAI or Run:ai reads this key to allocate a fraction.
pub fn is_fraction_key(key: &str) -> bool {
    fraction_patterns().any(|pattern| capture(pattern, key).is_some())
}

/// The patterns of all keys whose edits must reach the webhook.
pub fn guarded_annotations() -> impl Iterator<Item = &'static str> {
    DEVICE_ANNOTATIONS.iter().map(|(pattern, ..)| *pattern).chain(fraction_patterns())
}

fn fraction_patterns() -> impl Iterator<Item = &'static str> {
    [POD_FRACTIONS, CONTAINER_FRACTIONS, FRACTION_SETTINGS].into_iter().flatten().copied()
}
