//! The software that runs GPUs, which must see them without a request.

use crate::k8s::{Container, PodSpec};
use crate::policy::Vendor;

/// The job of one part of the GPU stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackRole {
    DevicePlugin,
    DraDriver,
    Driver,
    Toolkit,
    GpuDiscovery,
    Monitor,
    /// This part labels nodes of every kind, and has no use for a GPU itself.
    NodeDiscovery,
    Other,
}

/// How the repositories of images end, so that mirrors match too. The first row that matches applies.
const IMAGES: &[(StackRole, Option<Vendor>, &[&str])] = &[
    (StackRole::DevicePlugin, Some(Vendor::Amd), &["rocm/k8s-device-plugin"]),
    (StackRole::DraDriver, Some(Vendor::Amd), &["rocm/k8s-gpu-dra-driver"]),
    (StackRole::Monitor, Some(Vendor::Amd), &["rocm/device-metrics-exporter"]),
    (StackRole::DevicePlugin, Some(Vendor::Intel), &["intel-gpu-plugin"]),
    (StackRole::DevicePlugin, NVIDIA, &["k8s-device-plugin", "nvidia-device-plugin", "nvidia-gpu-device-plugin"]),
    (
        StackRole::DevicePlugin,
        NVIDIA,
        &["projecthami/hami", "volcano-vgpu-device-plugin", "kubevirt-gpu-device-plugin"],
    ),
    (StackRole::DraDriver, NVIDIA, &["k8s-dra-driver-gpu", "dra-driver-nvidia-gpu"]),
    (StackRole::Driver, NVIDIA, &["nvidia/driver", "k8s-driver-manager", "cos-nvidia-installer", "cos-gpu-installer"]),
    (StackRole::Toolkit, NVIDIA, &["container-toolkit"]),
    (StackRole::GpuDiscovery, NVIDIA, &["gpu-feature-discovery"]),
    (StackRole::Monitor, NVIDIA, &["dcgm", "dcgm-exporter", "nvidia_gpu_exporter"]),
    (StackRole::NodeDiscovery, None, &["node-feature-discovery"]),
    (StackRole::Other, NVIDIA, &["gpu-operator", "gpu-operator-validator", "k8s-mig-manager", "vgpu-device-manager"]),
];

const NVIDIA: Option<Vendor> = Some(Vendor::Nvidia);

/// One part of the GPU stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackComponent {
    pub part: StackRole,
    /// The vendor whose GPUs it serves. `None` means that it serves those of all vendors.
    pub vendor: Option<Vendor>,
}

impl StackComponent {
    /// Recognizes a pod of the stack by its images. Ordinary containers are tried first, because the Operator's pods
    /// all start with its validator.
    pub fn of(spec: &PodSpec) -> Option<Self> {
        spec.containers.iter().chain(spec.init_containers.iter()).find_map(Self::of_container)
    }

    fn of_container(container: &Container) -> Option<Self> {
        let image = container.image.split('@').next()?;
        let repository = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(start, _)| start);
        // A mirror may rename an image, and NVIDIA's charts name the container after it: `nvidia-dcgm-ctr`.
        let name = container.name.trim_end_matches("-ctr");
        let renamed = name.strip_prefix("nvidia-").map_or_default(|rest| format!("nvidia/{rest}"));
        let ends_it = |end: &&str| {
            let starts = [repository, name, &renamed].map(|text| text.strip_suffix(end));
            starts.into_iter().flatten().any(|start| start.is_empty() || start.ends_with('/'))
        };
        let &(part, vendor, _) = IMAGES.iter().find(|(.., ends)| ends.iter().any(ends_it))?;
        // These two run from the device plugin's image.
        let part = match part {
            StackRole::DevicePlugin if container.name.contains("feature-discovery") => StackRole::GpuDiscovery,
            StackRole::DevicePlugin if container.name.contains("mps-control") => StackRole::Other,
            part => part,
        };
        Some(Self { part, vendor })
    }
}
