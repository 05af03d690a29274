# Generated from the rules' own tables by: UPDATE=1 cargo test --test generated
annotations:
- cdi.k8s.io/*
- nvidia.cdi.k8s.io*
- nvidia.com/container.*.gpus.devices
- scheduling.koordinator.sh/device-allocated
- devices.gke.io*
- io.kubernetes.cri-o.Devices
- devices.nri.io*
- devices.noderesource.dev*
- cdi-devices.nri.io*
- cdi-devices.noderesource.dev*
- mounts.nri.io*
- mounts.noderesource.dev*
- gpu-fraction
- gpu-memory
- nvidia.com/container.*.gpu-memory.request
- nvidia.com/container.*.gpu-memory.limit
- kai.scheduler/container.*.gpu-memory.portion.limit
- gpu-fraction-container-name
- gpu-fraction-num-devices
- runai/shared-gpu-configmap
envKeys:
- NVIDIA_VISIBLE_DEVICES
- RUNAI-VISIBLE-DEVICES
deviceClasses:
- compute-domain-daemon.nvidia.com
