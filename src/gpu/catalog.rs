//! The table of resource names and device classes that give a GPU, with each one's vendor.

use std::sync::LazyLock;

use wildmatch::WildMatch;

use crate::policy::{Glob, Policy, Vendor};

/// What an extended resource means for GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    /// A GPU that may be handed over through NVIDIA_VISIBLE_DEVICES.
    Nvidia,
    /// An NVIDIA GPU that no device plugin backs. Only Koordinator's scheduler allocates it.
    Koordinator,
    /// A device that arrives another way. With a vendor, it is a GPU.
    Other(Option<Vendor>),
    /// A resource that gives the size of a GPU request, and allocates nothing by itself.
    Companion,
    /// A name under `nvidia.com` that is known to be no GPU.
    NoGpu,
    /// A name under `nvidia.com` that is not in the table. It may be a renamed GPU, a virtual machine's GPU or a
    /// network card.
    Unknown,
    /// A name outside `nvidia.com` that is not in the table, and has a word such as `gpu` in it.
    NamedLikeGpu,
}

impl ResourceKind {
    /// The vendor of the GPU that the resource gives. `None` means that it gives no GPU.
    pub fn vendor(self) -> Option<Vendor> {
        match self {
            Self::Nvidia | Self::Koordinator => Some(Vendor::Nvidia),
            Self::Other(vendor) => vendor,
            Self::Companion | Self::NoGpu | Self::Unknown | Self::NamedLikeGpu => None,
        }
    }
}

/// The first row that matches applies.
const RESOURCES: &[(ResourceKind, &[&str])] = &[
    (ResourceKind::Nvidia, &["nvidia.com/gpu", "nvidia.com/gpu.shared", "nvidia.com/mig-*"]),
    (ResourceKind::Nvidia, &["volcano.sh/vgpu-number", "volcano.sh/gpu-number", "volcano.sh/gpu-memory"]),
    (ResourceKind::Koordinator, &["koordinator.sh/gpu", "koordinator.sh/gpu.shared", "koordinator.sh/gpu-core"]),
    (ResourceKind::Koordinator, &["koordinator.sh/gpu-memory", "koordinator.sh/gpu-memory-ratio"]),
    // Koordinator has deprecated these names.
    (ResourceKind::Koordinator, &["kubernetes.io/gpu", "kubernetes.io/gpu-core"]),
    (ResourceKind::Koordinator, &["kubernetes.io/gpu-memory", "kubernetes.io/gpu-memory-ratio"]),
    (ResourceKind::Nvidia, &["aliyun.com/gpu-mem", "tencent.com/vcuda-core"]),
    (ResourceKind::Nvidia, &["k8s.amazonaws.com/vgpu", "nvshare.com/gpu"]),
    // Nodes advertise these two, but asking for one sets no variable.
    (ResourceKind::Companion, &["aliyun.com/gpu-count", "tencent.com/vcuda-memory"]),
    (ResourceKind::Companion, &["nvidia.com/gpumem*", "nvidia.com/gpucores", "amd.com/gpumem*", "amd.com/gpucores"]),
    (ResourceKind::Companion, &["volcano.sh/vgpu-memory*", "volcano.sh/vgpu-cores"]),
    (ResourceKind::Other(Some(Vendor::Nvidia)), &[KATA_GPU]),
    (ResourceKind::Other(Some(Vendor::Amd)), &["amd.com/gpu", "amd.com/*_nps*"]),
    (ResourceKind::Other(Some(Vendor::Intel)), &["gpu.intel.com/*"]),
    (ResourceKind::Other(Some(Vendor::Hygon)), &["hygon.com/dcunum", "hygon.com/dcu", "hygon.com/hcunum"]),
    (ResourceKind::Other(Some(Vendor::Iluvatar)), &["iluvatar.ai/*-vgpu", "iluvatar.com/gpu"]),
    (ResourceKind::Other(Some(Vendor::MetaX)), &["metax-tech.com/gpu", "metax-tech.com/sgpu"]),
    (ResourceKind::Other(Some(Vendor::MooreThreads)), &["mthreads.com/vgpu", "mthreads.com/gpu"]),
    (ResourceKind::Other(Some(Vendor::Biren)), &["birentech.com/gpu"]),
    (ResourceKind::NoGpu, &["nvidia.com/hostdev", "nvidia.com/mlnxnics", "nvidia.com/sriovlegacy"]),
    (ResourceKind::NoGpu, &["nvidia.com/nvswitch", "nvidia.com/priority"]),
    (ResourceKind::Unknown, &["nvidia.com/*"]),
    (ResourceKind::NamedLikeGpu, &["*gpu*", "*GPU*", "*mig-*", "*rocm*", "*cuda*"]),
];

const DEVICE_CLASSES: &[(Vendor, &[&str])] = &[
    (Vendor::Nvidia, &["gpu.nvidia.com", "mig.nvidia.com", "vfio.gpu.nvidia.com"]),
    (Vendor::Amd, &["gpu.amd.com"]),
    (Vendor::Intel, &["gpu.intel.com", "gpu-vfio.intel.com"]),
];

/// NVIDIA's DRA driver gives a claim of these classes every GPU of its node.
pub const ALL_GPU_DEVICE_CLASSES: &[&str] = &["compute-domain-daemon.nvidia.com"];

/// This prefix turns the name of a DRA device class into a resource name.
pub const DEVICE_CLASS_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

/// The resource for a GPU that is passed through to a Kata virtual machine.
pub const KATA_GPU: &str = "nvidia.com/pgpu";

/// The resources that count whole GPUs.
pub const WHOLE_GPUS: [&str; 2] = ["nvidia.com/gpu", "amd.com/gpu"];

static PATTERNS: LazyLock<Vec<(WildMatch, ResourceKind)>> = LazyLock::new(|| {
    RESOURCES
        .iter()
        .flat_map(|(resource_kind, names)| names.iter().map(|name| (WildMatch::new(name), *resource_kind)))
        .collect()
});

/// What a resource means under any policy. `None` is a resource that is not in the table.
pub fn built_in_resource_kind(name: &str) -> Option<ResourceKind> {
    PATTERNS.iter().find_map(|(pattern, resource_kind)| pattern.matches(name).then_some(*resource_kind))
}

/// What a resource means under this policy. `None` is a resource that has no bearing on GPUs.
pub fn resource_kind(name: &str, policy: &Policy) -> Option<ResourceKind> {
    if !is_extended(name) {
        return None;
    }
    let listed = match name.strip_prefix(DEVICE_CLASS_PREFIX) {
        Some(class) => Some(ResourceKind::Other(class_vendor(class, policy))),
        None => built_in_resource_kind(name),
    };
    // A wide pattern such as `nvidia.com/*` must not make a GPU of a network card: its container
    // would keep the image's NVIDIA_VISIBLE_DEVICES=all. Only the exact name overrules the table.
    let applies = |glob: &Glob| match listed {
        None | Some(ResourceKind::Unknown | ResourceKind::NamedLikeGpu) => glob.matches(name),
        Some(ResourceKind::Companion) => false,
        Some(_) => glob.as_str() == name,
    };
    // A name in both of the policy's lists keeps `void`.
    let other = policy.other_resources.iter().find(|other| applies(&other.name));
    let other = other.map(|other| ResourceKind::Other(Some(other.vendor)));
    other.or_else(|| policy.extra_resources.iter().any(applies).then_some(ResourceKind::Nvidia)).or(listed)
}

/// Whether a request for this resource gives a GPU of any vendor.
pub fn is_gpu_resource(name: &str, policy: &Policy) -> bool {
    resource_kind(name, policy).and_then(ResourceKind::vendor).is_some()
}

/// Whether a resource is an extended one, unlike `cpu`, `memory` and the other built-in resources.
pub fn is_extended(name: &str) -> bool {
    name.contains('/')
}

/// The vendor of a device class's GPUs under any policy. Each GPU driver names its class after itself.
pub fn built_in_class_vendor(class: &str) -> Option<Vendor> {
    DEVICE_CLASSES.iter().find_map(|(vendor, classes)| classes.contains(&class).then_some(*vendor))
}

/// The vendor of a device class's GPUs under this policy. `None` is a class that gives no GPU.
pub fn class_vendor(class: &str, policy: &Policy) -> Option<Vendor> {
    let is_extra = || policy.extra_device_classes.iter().any(|glob| glob.matches(class));
    built_in_class_vendor(class).or_else(|| is_extra().then_some(Vendor::Nvidia))
}

/// The labels by which feature discovery, operators and the clouds say that a node has a card, each with how its
/// value starts.
pub const CARD_LABELS: &[(Vendor, &str, &str)] = &[
    (Vendor::Nvidia, "feature.node.kubernetes.io/pci-10de.present", "true"),
    (Vendor::Nvidia, "feature.node.kubernetes.io/pci-0300_10de.present", "true"),
    (Vendor::Nvidia, "feature.node.kubernetes.io/pci-0302_10de.present", "true"),
    (Vendor::Nvidia, "nvidia.com/gpu.present", "true"),
    (Vendor::Nvidia, "cloud.google.com/gke-accelerator", "nvidia"),
    (Vendor::Nvidia, "kubernetes.azure.com/accelerator", "nvidia"),
    (Vendor::Nvidia, "karpenter.azure.com/sku-gpu-manufacturer", "nvidia"),
    (Vendor::Nvidia, "karpenter.k8s.aws/instance-gpu-manufacturer", "nvidia"),
    (Vendor::Nvidia, "eks.amazonaws.com/instance-gpu-manufacturer", "nvidia"),
    (Vendor::Amd, "feature.node.kubernetes.io/amd-gpu", "true"),
    (Vendor::Amd, "feature.node.kubernetes.io/amd-vgpu", "true"),
    (Vendor::Amd, "karpenter.k8s.aws/instance-gpu-manufacturer", "amd"),
    (Vendor::Intel, "intel.feature.node.kubernetes.io/gpu", "true"),
];
