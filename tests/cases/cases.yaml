# What admission must do, case by case. `tests/cases.rs` checks them through `gpuveil check -o json`,
# and compares what they say with messages.txt.
#   pod:      a pod spec            meta:  its labels and annotations     kind: DaemonSet wraps it in one
#   policy:   a GpuPolicy spec, or the name of a ready one                facts: other objects in the cluster
#   env:      container -> [NVD entries, CVD entries] afterwards, `ref` for a valueFrom
#   also:     container -> {another variable: its entries afterwards}
#   adds:     tolerations added (default: none)      class: runtimeClassName afterwards (default: as given)
#   deny, warn, excused: exactly the rules with that action (default: none)
shorthand:
- &hidden [[void], [""]]
- &untouched [[], []]
- &nvidia-only [[void], []]
- &gpu {limits: {nvidia.com/gpu: 1}}
- &tolerate {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
- &all {name: NVIDIA_VISIBLE_DEVICES, value: all}
- &cpu-app {name: app, image: cuda}
- &gpu-app {name: app, image: cuda, resources: *gpu}
- &gpu-pod {adds: [*tolerate], class: nvidia}
- &gpu-node
  apiVersion: v1
  kind: Node
  metadata: {name: gpu-1, labels: {nvidia.com/gpu.present: "true"}}
  spec: {taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]}
  status: {allocatable: {cpu: "32", memory: 256Gi, pods: "110", nvidia.com/gpu: "4"}}
- &cpu-node {apiVersion: v1, kind: Node, metadata: {name: cpu-1}, status: {allocatable: {cpu: "8"}}}
- &privileged {name: app, image: cuda, securityContext: {privileged: true}}
- &gpu-class
  apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: nvidia}
  handler: nvidia
  scheduling: {nodeSelector: {pool: gpu}, tolerations: [*tolerate]}
- &tcpx {name: tcpxo-daemon, image: us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpxo/daemon}
- &tcpx-devices {annotations: {devices.gke.io/container.tcpxo-daemon: "- path: /dev/nvidia0"}}

cases:
# Containers with no GPU
- {name: no request, pod: {containers: [*cpu-app]}, env: {app: *hidden}}
- name: null env and resources
  pod: {containers: [{name: app, image: cuda, env: null, resources: null}], tolerations: null}
  env: {app: *hidden}
- name: zero GPUs
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: "0"}}}]}
  env: {app: *hidden}
- name: the author asks for all
  pod: {containers: [{name: app, image: cuda, env: [{name: A, value: b}, *all, {name: CUDA_VISIBLE_DEVICES, value: "0"}]}]}
  env: {app: *hidden}
  warn: [hide-gpus]
- name: void, then all
  pod: {containers: [{name: app, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}, {name: A, value: b}, *all]}]}
  env: {app: *hidden}
  warn: [hide-gpus]
- name: from a ConfigMap key
  pod: {containers: [{name: app, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: c, key: k}}}]}]}
  env: {app: *hidden}
  warn: [hide-gpus]
- name: already hidden by an empty value
  pod: {containers: [{name: app, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES}, {name: CUDA_VISIBLE_DEVICES}]}]}
  env: {app: *hidden}
- name: none gives devices on some nodes
  pod: {containers: [{name: app, image: cuda, env: [&none {name: NVIDIA_VISIBLE_DEVICES, value: none}]}]}
  env: {app: *hidden}
  warn: [hide-gpus]
- name: none stays only where the policy allows the driver's libraries
  policy: {allowDriverLibraries: [{containers: ["head*"]}]}
  pod:
    containers:
    - {name: head, image: cuda, env: [*none]}
    - {name: head-quiet, image: cuda}
    - {name: head-greedy, image: cuda, env: [*none, *all]}
    - {name: head-holder, image: cuda, resources: *gpu, env: [*none]}
    - {name: logs, image: cuda, env: [*none]}
  env: {head: [[none], [""]], head-quiet: *hidden, head-greedy: *hidden, head-holder: *untouched, logs: *hidden}
  warn: [hide-gpus, keep-allocation]
  <<: *gpu-pod
- name: all, then void
  pod: {containers: [{name: app, image: cuda, env: [*all, {name: NVIDIA_VISIBLE_DEVICES, value: void}]}]}
  env: {app: *hidden}
- name: a network card under nvidia.com
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/hostdev: 1}}}]}
  env: {app: *hidden}
- name: an unknown nvidia.com name
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/a100: 1}}}]}
  env: {app: *hidden}
  warn: [lost-gpu]
- name: CVD switched off
  policy: {setCudaVisibleDevices: false}
  pod: {containers: [*cpu-app]}
  env: {app: *nvidia-only}

# GPU pods
- {name: one GPU, pod: {containers: [*gpu-app]}, env: {app: *untouched}, <<: *gpu-pod}
- name: a GPU beside an init container and two sidecars
  pod:
    initContainers: [{name: fetch, image: cuda}, {name: proxy, image: cuda, restartPolicy: Always}]
    containers: [{name: logs, image: cuda}, *gpu-app]
  env: {fetch: *hidden, proxy: *hidden, logs: *hidden, app: *untouched}
  <<: *gpu-pod
- name: a MIG slice
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/mig-1g.10gb: "1"}}}]}
  env: {app: *untouched}
  <<: *gpu-pod
- name: HAMi memory beside a GPU
  facts: [*gpu-node]
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 3k}}}]}
  env: {app: *untouched}
  <<: *gpu-pod
- name: HAMi memory alone allocates nothing
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpumem: 3k}}}]}
  env: {app: *hidden}
  warn: [lost-gpu]
- name: none beside a GPU, where the class is added
  pod: {containers: [*gpu-app, {name: head, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, value: none}]}]}
  env: {head: *hidden}
  warn: [hide-gpus]
  <<: *gpu-pod
- name: a renamed resource that the policy lists
  policy: {extraResources: ["nvidia.com/a1*"]}
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/a100: 1}}}]}
  env: {app: *untouched}
  <<: *gpu-pod
- name: one GPU, and the chart sets all
  pod: {containers: [{name: app, image: cuda, resources: *gpu, env: [*all, {name: A, value: b}]}]}
  env: {app: *untouched}
  warn: [keep-allocation]
  <<: *gpu-pod
- name: hidden first, given a GPU by a later webhook
  pod: {containers: [{name: app, image: cuda, resources: *gpu, env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}, {name: CUDA_VISIBLE_DEVICES}]}]}
  env: {app: *untouched}
  <<: *gpu-pod
- name: CVD picks among its own GPUs
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 2}}, env: [{name: CUDA_VISIBLE_DEVICES, value: "1"}]}]}
  env: {app: [[], ["1"]]}
  <<: *gpu-pod
- name: CVD=all hides everything
  pod: {containers: [{name: app, image: cuda, resources: *gpu, env: [{name: CUDA_VISIBLE_DEVICES, value: all}]}]}
  env: {app: [[], [all]]}
  warn: [blind-gpu]
  <<: *gpu-pod
- name: an AMD GPU
  pod: {containers: [{name: app, image: rocm, resources: {limits: {amd.com/gpu: 1}}}]}
  env: {app: *nvidia-only}
  adds: [{key: amd.com/gpu, operator: Exists, effect: NoSchedule}]
- name: a DRA claim for a GPU
  facts:
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: t}, spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com}}]}}}}
  pod:
    resourceClaims: [{name: c, resourceClaimTemplateName: t}]
    containers: [{name: app, image: cuda, resources: {claims: [{name: c}]}}, {name: logs, image: cuda}]
  env: {app: *nvidia-only, logs: *hidden}
  adds: [*tolerate]
- name: a DRA claim for a network card
  facts:
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: t}, spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: mrdma.google.com}}]}}}}
  pod:
    resourceClaims: [{name: c, resourceClaimTemplateName: t}]
    containers: [{name: app, image: cuda, resources: {claims: [{name: c}]}}]
  env: {app: *nvidia-only}
- name: a KAI fraction
  meta: {annotations: {gpu-fraction: "0.5", gpu-fraction-container-name: app}}
  pod: {schedulerName: kai-scheduler, containers: [{name: logs, image: cuda}, *cpu-app]}
  env: {logs: *hidden, app: *nvidia-only}
  <<: *gpu-pod
- name: a KAI fraction after KAI's own webhook
  meta: {annotations: {gpu-fraction: "0.5"}}
  pod:
    schedulerName: kai-scheduler
    containers: [{name: app, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: c, key: NVIDIA_VISIBLE_DEVICES}}}]}]
  env: {app: [[ref], []]}
  <<: *gpu-pod
- name: a fraction annotation that no such scheduler will see
  meta: {annotations: {gpu-fraction: "0.5"}}
  pod: {containers: [*cpu-app]}
  env: {app: *hidden}
  warn: [lost-gpu]
- name: a claim whose template does not exist yet
  pod:
    resourceClaims: [{name: c, resourceClaimTemplateName: t}]
    containers: [{name: app, image: cuda, resources: {claims: [{name: c}]}}]
  env: {app: *nvidia-only}
  adds: [*tolerate]

# Runtime class
- {name: the author's class stays, pod: {runtimeClassName: kata, containers: [*gpu-app]}, adds: [*tolerate]}
- name: the class does not exist
  facts: [{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: gvisor}, handler: runsc}]
  pod: {containers: [*gpu-app]}
  adds: [*tolerate]
- {name: the policy adds no class, policy: {runtimeClassName: ""}, pod: {containers: [*gpu-app]}, adds: [*tolerate]}

# Taints and tolerations
- {name: already tolerated, pod: {containers: [*gpu-app], tolerations: [*tolerate]}, class: nvidia}
- {name: a GPU pod that tolerates everything, pod: {containers: [*gpu-app], tolerations: [{operator: Exists}]}, class: nvidia}
- name: tolerates present, the node says true
  facts: [*gpu-node]
  pod: {containers: [*gpu-app], tolerations: [{key: nvidia.com/gpu, operator: Equal, value: present, effect: NoSchedule}]}
  <<: *gpu-pod
- name: the same mistake in a DaemonSet
  kind: DaemonSet
  facts: [*gpu-node]
  pod: {containers: [*cpu-app], tolerations: [{key: nvidia.com/gpu, operator: Equal, value: present, effect: NoSchedule}]}
  env: {app: *hidden}
  warn: [toleration-mismatch]
- name: a taint with a value
  policy: {taints: [{key: sku, value: gpu, effect: NoSchedule}]}
  pod: {containers: [*gpu-app]}
  adds: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
  class: nvidia
- name: another value of that key is not ours
  policy: {taints: [{key: sku, value: gpu, effect: NoSchedule}]}
  pod: {containers: [*cpu-app], tolerations: [{key: sku, value: highmem, effect: NoSchedule}]}
- {name: no GPU but the toleration, pod: {containers: [*cpu-app], tolerations: [*tolerate]}, deny: [stray-toleration]}
- name: the policy only warns of it
  policy: {actions: {stray-toleration: Warn}}
  pod: {containers: [*cpu-app], tolerations: [*tolerate]}
  warn: [stray-toleration]
- {name: a DaemonSet may tolerate it, kind: DaemonSet, pod: {containers: [*cpu-app], tolerations: [*tolerate]}, env: {app: *hidden}}
- {name: no GPU and a wildcard, pod: {containers: [*cpu-app], tolerations: [{operator: Exists}]}, warn: [incidental-toleration]}
- name: zero GPUs and the toleration
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 0}}}], tolerations: [*tolerate]}
  warn: [incidental-toleration]
- {name: no GPU but pinned to a GPU node, facts: [*gpu-node], pod: {nodeName: gpu-1, containers: [*cpu-app]}, deny: [pinned-to-gpu-node]}
- name: more GPUs than any node has
  facts: [*gpu-node]
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 8}}}]}
  warn: [unschedulable]
  <<: *gpu-pod
- name: GPU nodes carry a taint that the policy lacks
  facts: [{<<: *gpu-node, spec: {taints: [{key: dedicated, value: gpu, effect: NoSchedule}]}}]
  pod: {containers: [*gpu-app]}
  warn: [unschedulable]
  <<: *gpu-pod

# Routes that the two variables do not close
- name: privileged, with one GPU
  pod: {containers: [{name: app, image: cuda, resources: *gpu, securityContext: {privileged: true}}]}
  deny: [privileged-container]
  <<: *gpu-pod
- name: privileged, and GPU nodes are not tainted
  facts: [{<<: *gpu-node, spec: {}}]
  pod: {containers: [{name: app, image: cuda, securityContext: {privileged: true}}]}
  deny: [privileged-container]
- name: privileged, and kept off GPU nodes by their taint
  facts: [*gpu-node]
  pod: {containers: [{name: app, image: cuda, securityContext: {privileged: true}}]}
  env: {app: *hidden}
- name: a CDI annotation
  meta: {annotations: {cdi.k8s.io/x: management.nvidia.com/gpu=all}}
  pod: {containers: [*cpu-app]}
  deny: [device-annotation]
- name: a device mount
  pod:
    volumes: [{name: v, hostPath: {path: /dev/null}}]
    containers: [{name: app, image: cuda, volumeMounts: [{name: v, mountPath: /var/run/nvidia-container-devices/all}]}]
  deny: [device-mount]
- name: a GPU and an ordinary envFrom
  pod: {containers: [{name: app, image: cuda, resources: *gpu, envFrom: [{secretRef: {name: token}}, {prefix: APP_, configMapRef: {name: c}}]}]}
  env: {app: *untouched}
  <<: *gpu-pod
- name: a GPU and a ConfigMap that holds NVD
  facts: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {NVIDIA_VISIBLE_DEVICES: all}}]
  pod: {containers: [{name: app, image: cuda, resources: *gpu, envFrom: [{configMapRef: {name: c}}]}]}
  deny: [env-from-override]
  <<: *gpu-pod
- name: a GPU and a prefix that spells NVD
  pod: {containers: [{name: app, image: cuda, resources: *gpu, envFrom: [{prefix: NVIDIA_, secretRef: {name: s}}]}]}
  deny: [env-from-override]
  <<: *gpu-pod
- {name: pinned to a node that the input does not hold, pod: {nodeName: gpu-9, containers: [*gpu-app]}, <<: *gpu-pod}
- name: pinned to a node that lacks the resource
  facts: [*gpu-node]
  pod: {nodeName: gpu-1, containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/mig-1g.5gb: 1}}}]}
  deny: [unbacked-request]
  <<: *gpu-pod

# Sharing without a request, by the policy's leave
- name: an allowed container beside one that is not
  policy: {allowUnrequested: [{podLabels: {gpu: shared}, containers: [app]}]}
  meta: {labels: {gpu: shared}}
  pod: {containers: [{name: app, image: cuda, env: [*all], securityContext: {privileged: true}}, {name: logs, image: cuda}]}
  env: {app: [[all], []], logs: *hidden}
  <<: *gpu-pod
- name: the label is missing
  policy: {allowUnrequested: [{podLabels: {gpu: shared}, containers: [app]}]}
  pod: {containers: [*cpu-app]}
  env: {app: *hidden}
- name: a pod cannot exempt itself
  meta: {labels: {gpuveil.io/mode: disabled}, annotations: {gpuveil.io/changes: hide-gpus}}
  pod: {containers: [*cpu-app]}
  env: {app: *hidden}
- name: an allowed image
  policy: {allowUnrequested: [{images: ["registry.example/*/monitor:*"]}]}
  pod: {containers: [{name: app, image: registry.example/a/b/monitor:1}, {name: logs, image: monitor:1}]}
  env: {app: *untouched, logs: *hidden}
  <<: *gpu-pod
- name: an allowed DaemonSet also runs on nodes without the runtime
  warn: [daemonset-toleration]
  kind: DaemonSet
  policy: {allowUnrequested: [{containers: [app]}]}
  pod: {containers: [*cpu-app]}
  env: {app: *untouched}
  adds: [*tolerate]

# The rest of the holding table
- name: every name that may hand over NVIDIA_VISIBLE_DEVICES
  pod:
    schedulerName: koord-scheduler
    containers:
    - {name: shared, resources: {limits: {nvidia.com/gpu.shared: 1}}}
    - {name: volcano, resources: {limits: {volcano.sh/vgpu-number: 1, volcano.sh/vgpu-memory: 3000}}}
    - {name: koordinator, resources: {limits: {koordinator.sh/gpu-core: 50}}}
    - {name: aliyun, resources: {limits: {aliyun.com/gpu-mem: 2}}}
    - {name: tencent, resources: {limits: {tencent.com/vcuda-core: 10}}}
    - {name: requests-only, resources: {requests: {nvidia.com/gpu: "1e0"}}}
  env: {shared: *untouched, volcano: *untouched, koordinator: *untouched, aliyun: *untouched, tencent: *untouched, requests-only: *untouched}
  <<: *gpu-pod
- name: other vendors get neither NVIDIA's toleration nor its class
  pod:
    containers:
    - {name: intel, resources: {limits: {gpu.intel.com/xe: 1}}, env: [{name: CUDA_VISIBLE_DEVICES}]}
    - {name: hygon, resources: {limits: {hygon.com/dcunum: 1}}}
    - {name: iluvatar, resources: {limits: {iluvatar.ai/BI-V150-vgpu: 1}}}
    - {name: metax, resources: {limits: {metax-tech.com/sgpu: 1}}}
    - {name: mthreads, resources: {limits: {mthreads.com/vgpu: 1}}}
    - {name: biren, resources: {limits: {birentech.com/gpu: 1}}}
  env: {intel: *nvidia-only, hygon: *nvidia-only, iluvatar: *nvidia-only, metax: *nvidia-only, mthreads: *nvidia-only, biren: *nvidia-only}
- name: an AMD partition, and the chart sets all
  pod: {containers: [{name: app, resources: {limits: {amd.com/cpx_nps4: 1}}, env: [*all]}]}
  env: {app: *nvidia-only}
  adds: [{key: amd.com/gpu, operator: Exists, effect: NoSchedule}]
  warn: [hide-gpus]
- name: a device class as a resource
  pod: {containers: [{name: app, resources: {limits: {deviceclass.resource.kubernetes.io/gpu.nvidia.com: 1}}}]}
  env: {app: *nvidia-only}
  adds: [*tolerate]
- name: a claim of an older API version, for a class that the policy lists
  policy: {extraDeviceClasses: ["*.gpu.example"]}
  facts: [{apiVersion: resource.k8s.io/v1beta1, kind: ResourceClaim, metadata: {name: c}, spec: {devices: {requests: [{name: r, deviceClassName: a100.gpu.example}]}}}]
  pod: {resourceClaims: [{name: c, resourceClaimName: c}], containers: [{name: app, resources: {claims: [{name: c}]}}]}
  adds: [*tolerate]
- name: a claim with alternatives
  facts: [{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c}, spec: {devices: {requests: [{name: r, firstAvailable: [{deviceClassName: gpu.amd.com}]}]}}}]
  pod: {resourceClaims: [{name: c, resourceClaimName: c}], containers: [{name: app, resources: {claims: [{name: c}]}}]}
  adds: [{key: amd.com/gpu, operator: Exists, effect: NoSchedule}]
- name: a wide pattern makes no GPU of a network card or a companion
  policy: {extraResources: ["*"]}
  pod: {containers: [{name: app, resources: {limits: {cpu: 1, nvidia.com/hostdev: 1, nvidia.com/gpucores: 30}}}]}
  env: {app: *hidden}
  warn: [lost-gpu]
- name: CVD switched off leaves the author's value
  policy: {setCudaVisibleDevices: false}
  pod: {containers: [{name: app, env: [{name: CUDA_VISIBLE_DEVICES, value: "0"}]}]}
  env: {app: [[void], ["0"]]}
- name: CVD=-1 hid the GPUs anyway
  pod: {containers: [{name: app, env: [{name: CUDA_VISIBLE_DEVICES, value: "-1"}]}]}
  env: {app: *hidden}
- name: a fraction by the newer annotation
  meta: {annotations: {nvidia.com/container.app.gpu-memory.request: 4Gi}}
  pod: {schedulerName: runai-scheduler, containers: [{name: logs}, *cpu-app]}
  env: {app: *nvidia-only, logs: *hidden}
  <<: *gpu-pod
- name: a fraction whose reference is optional
  meta: {annotations: {gpu-memory: "2000"}}
  pod:
    schedulerName: kai-scheduler
    containers: [{name: app, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: c, key: NVIDIA_VISIBLE_DEVICES, optional: true}}}]}]
  env: {app: *nvidia-only}
  warn: [hide-gpus]
  <<: *gpu-pod
- name: a fraction that skips its scheduler
  meta: {annotations: {gpu-fraction: "0.5"}}
  pod: {schedulerName: kai-scheduler, nodeName: gpu-9, containers: [*cpu-app]}
  env: {app: *hidden}
  warn: [lost-gpu]

# What a RuntimeClass brings
- name: the class's selector contradicts the pod's
  facts: [*gpu-class]
  pod: {nodeSelector: {pool: other}, containers: [*gpu-app]}
  adds: [*tolerate]
- name: the author's class brings the toleration
  facts: [*gpu-class]
  pod: {runtimeClassName: nvidia, containers: [*gpu-app]}
- name: the class brings it to a pod with no GPU
  facts: [*gpu-class]
  pod: {runtimeClassName: nvidia, containers: [*cpu-app]}
  warn: [incidental-toleration, lost-gpu]
- name: the added class's selector fits no node
  facts: [*gpu-class, *gpu-node]
  pod: {containers: [*gpu-app]}
  warn: [unschedulable]
  <<: *gpu-pod

# More of each check
- {name: the policy ignores a check, policy: {actions: {stray-toleration: Ignore}}, pod: {containers: [*cpu-app], tolerations: [*tolerate]}}
- {name: a wildcard for another effect, pod: {containers: [*cpu-app], tolerations: [{operator: Exists, effect: NoExecute}]}}
- name: Kueue may have added the toleration
  meta: {labels: {kueue.x-k8s.io/queue-name: q}}
  pod: {containers: [*cpu-app], tolerations: [*tolerate]}
  warn: [incidental-toleration]
- name: an unknown name and the toleration
  pod: {containers: [{name: app, resources: {limits: {nvidia.com/GRID_T4-1Q: 1}}}], tolerations: [*tolerate]}
  warn: [incidental-toleration, lost-gpu]
- name: the toleration has another effect
  kind: DaemonSet
  facts: [*gpu-node]
  pod: {containers: [*cpu-app], tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoExecute}]}
  warn: [toleration-mismatch]
- name: a toleration for other nodes is no mismatch
  policy: aks
  facts:
  - {<<: *gpu-node, spec: {taints: [{key: sku, value: gpu, effect: NoSchedule}]}}
  - {<<: *cpu-node, spec: {taints: [{key: sku, value: highmem, effect: NoSchedule}]}}
  pod: {containers: [*cpu-app], tolerations: [{key: sku, value: highmem}]}
- name: a cordoned GPU node will take pods again
  facts: [{<<: *gpu-node, spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}}]
  pod: {containers: [*gpu-app]}
  <<: *gpu-pod
- name: an init container's GPUs are used again, and a sidecar's are not
  facts: [*gpu-node]
  pod:
    initContainers: [{name: fetch, resources: {limits: {nvidia.com/gpu: 4}}}, {name: cache, restartPolicy: Always, resources: *gpu}]
    containers: [{name: app, resources: {limits: {nvidia.com/gpu: 4}}}]
  warn: [unschedulable]
  <<: *gpu-pod
- name: required affinity rules out the GPU nodes
  facts: [*gpu-node]
  pod:
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}
    containers: [*gpu-app]
  warn: [unschedulable]
  <<: *gpu-pod
- {name: an empty node pool may grow, facts: [*cpu-node], pod: {containers: [*gpu-app]}, <<: *gpu-pod}
- name: CVD counts past its GPUs
  pod: {containers: [{name: app, resources: {limits: {nvidia.com/gpu: 2}}, env: [{name: CUDA_VISIBLE_DEVICES, value: "2,3"}]}]}
  warn: [blind-gpu]
  <<: *gpu-pod
- name: CVD that cannot be judged
  pod:
    containers:
    - {name: uuid, resources: *gpu, env: [{name: CUDA_VISIBLE_DEVICES, value: GPU-8f6c}]}
    - {name: reference, resources: *gpu, env: [{name: CUDA_VISIBLE_DEVICES, value: $(RANK)}]}
    - {name: field, resources: *gpu, env: [{name: CUDA_VISIBLE_DEVICES, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
  <<: *gpu-pod
- name: only an init container has the GPU
  pod: {initContainers: [{name: fetch, resources: *gpu}], containers: [*cpu-app]}
  warn: [lost-gpu]
  <<: *gpu-pod
- name: a GPU monitor
  kind: DaemonSet
  pod:
    volumes: [{name: v, hostPath: {path: /var/lib/kubelet/pod-resources/}}]
    containers: [{name: app, image: monitor, env: [*all], volumeMounts: [{name: v, mountPath: /resources}]}]
  warn: [hide-gpus, lost-gpu]
- name: another vendor's device plugin
  kind: DaemonSet
  pod:
    volumes: [{name: v, hostPath: {path: /var/lib/kubelet/device-plugins}}]
    containers: [{name: app, image: rocm/k8s-device-plugin, volumeMounts: [{name: v, mountPath: /plugins}]}]
- {name: a privileged node agent, kind: DaemonSet, pod: {containers: [*privileged], tolerations: [{operator: Exists}]}, deny: [privileged-container]}
- {name: privileged where no node is known, pod: {containers: [*privileged]}}
- name: privileged, and kept off untainted GPU nodes by a selector
  facts: [{<<: *gpu-node, spec: {}}]
  pod: {nodeSelector: {pool: cpu}, containers: [*privileged]}
- name: privileged, and pinned to a node without GPUs
  facts: [*gpu-node, *cpu-node]
  pod: {nodeName: cpu-1, containers: [*privileged], tolerations: [{operator: Exists}]}
  warn: [incidental-toleration]
- name: device mounts, spelled oddly
  pod:
    volumes: [{name: a, hostPath: {path: /dev/null}}, {name: b, hostPath: {path: /dev}}, {name: unused, hostPath: {path: /dev/nvidia1}}]
    containers:
    - {name: app, volumeMounts: [{name: a, mountPath: /var//x/../run/nvidia-container-devicesall}]}
    - {name: logs, volumeMounts: [{name: b, mountPath: /gpu, subPath: nvidia0}]}
    - {name: innocent, volumeMounts: [{name: a, mountPath: /run/nvidia-container-devices/all}]}
  deny: [device-mount]
- name: annotations that reach one container each
  meta: {annotations: {nvidia.cdi.k8s.io/container.app: x/y=z, nvidia.com/container.logs.gpus.devices: GPU-1}}
  pod: {containers: [*cpu-app, {name: logs}, {name: innocent}]}
  deny: [device-annotation]
- name: GKE's injector, for another device
  meta: {annotations: {devices.gke.io/container.app: "- path: /dev/fuse"}}
  pod: {containers: [*cpu-app]}
- name: GKE's injector, with the path in escapes
  meta: {annotations: {devices.gke.io/container.app: '- path: "/dev/\x6evidia0"'}}
  pod: {containers: [*cpu-app]}
  deny: [device-annotation]
- name: Kata names its own GPUs
  meta: {annotations: {cdi.k8s.io/gpu: "nvidia.com/pgpu=0, nvidia.com/pgpu=1"}}
  pod: {runtimeClassName: kata, containers: [{name: app, resources: {limits: {nvidia.com/pgpu: 2}}}]}
  env: {app: *nvidia-only}
  adds: [*tolerate]
- name: Kata names more than its own
  meta: {annotations: {cdi.k8s.io/gpu: "nvidia.com/pgpu=0,nvidia.com/gpu=all"}}
  pod: {containers: [{name: app, resources: {limits: {nvidia.com/pgpu: 1}}}]}
  adds: [*tolerate]
  deny: [device-annotation]
- name: a GPU and a Secret that holds NVD
  facts: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {NVIDIA_VISIBLE_DEVICES: all}}]
  pod: {containers: [{name: app, resources: *gpu, envFrom: [{secretRef: {name: s}}]}, {name: logs, envFrom: [{secretRef: {name: s}}]}]}
  deny: [env-from-override]
  <<: *gpu-pod
- name: many containers, with names that are not valid
  pod: {containers: [{name: "a\e[2J\n"}, {name: second-container}, {name: third-container}, {name: fourth}, {name: fifth}, {name: sixth}]}

# Requests that would not be allocated
- name: a count that Kubernetes reads as zero
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: "1e30"}}}]}
  env: {app: *hidden}
  deny: [invalid-request]
- name: a tiny count whose exponent wraps around to a huge one
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: "1e-4294967266"}}}]}
  env: {app: *hidden}
  deny: [invalid-request]
- name: such a container is hidden whatever the policy's action, and whatever else it holds
  policy: {actions: {invalid-request: Ignore}}
  pod: {containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 1, amd.com/gpu: "18446744073709551616"}}}]}
  env: {app: *hidden}
- name: half a GPU, and less than none
  pod:
    containers:
    - {name: half, image: cuda, resources: {limits: {nvidia.com/gpu: 0.5}}}
    - {name: negative, image: cuda, resources: {limits: {nvidia.com/gpu: -1}}}
  env: {half: *hidden, negative: *hidden}
  deny: [invalid-request]
- name: an init container makes the total overflow
  policy: {actions: {invalid-request: Warn}}
  pod:
    initContainers: [{name: cache, image: cuda, restartPolicy: Always, resources: {limits: {nvidia.com/mig-1g.5gb: "9223372036854775807"}}}]
    containers: [{name: mig, image: cuda, resources: {limits: {nvidia.com/mig-1g.5gb: 1}}}, *gpu-app]
  env: {cache: *hidden, mig: *hidden, app: *untouched}
  warn: [invalid-request]
  <<: *gpu-pod
- name: a request below its limit
  pod:
    schedulerName: koord-scheduler
    containers: [{name: app, image: cuda, resources: {limits: {kubernetes.io/gpu-core: 100}, requests: {kubernetes.io/gpu-core: 0}}}]
  env: {app: *hidden}
  deny: [invalid-request]
- name: names that nodes advertise and that set no variable
  pod:
    containers:
    - {name: aliyun, image: cuda, resources: {limits: {aliyun.com/gpu-count: 1}}}
    - {name: tencent, image: cuda, resources: {limits: {tencent.com/vcuda-memory: 8}}}
  env: {aliyun: *hidden, tencent: *hidden}
  warn: [lost-gpu]
- name: Koordinator, with a card's memory in bytes
  pod: {schedulerName: koord-scheduler, containers: [&koord {name: app, image: cuda, resources: {limits: {koordinator.sh/gpu-memory: 141Gi}}}]}
  env: {app: *untouched}
  <<: *gpu-pod
- {name: Koordinator's name under another scheduler, pod: {containers: [*koord]}, env: {app: *hidden}, warn: [lost-gpu]}
- name: Koordinator's name, with its scheduler skipped
  pod: {schedulerName: koord-scheduler, nodeName: gpu-9, containers: [*koord]}
  env: {app: *hidden}
  warn: [lost-gpu]
- name: a pattern does not vouch for Koordinator's name
  policy: {extraResources: ["koordinator.sh/*"]}
  pod: {containers: [*koord]}
  env: {app: *hidden}
  warn: [lost-gpu]
- name: the exact name does
  policy: {extraResources: [koordinator.sh/gpu-memory]}
  pod: {containers: [*koord]}
  env: {app: *untouched}
  <<: *gpu-pod

# The variables of other runtimes
- name: Swarm's variables are removed, void too
  pod:
    containers:
    - {name: app, image: cuda, resources: *gpu, env: [{name: DOCKER_RESOURCE_GPU, value: void}, {name: DOCKER_HOST, value: h}]}
    - {name: logs, image: cuda, env: [{name: DOCKER_RESOURCE_GPU, value: all}, {name: DOCKER_RESOURCE_NVIDIA-GPU, value: "0"}]}
  env: {app: *untouched, logs: *hidden}
  also: {app: {DOCKER_RESOURCE_GPU: [], DOCKER_HOST: [h]}, logs: {DOCKER_RESOURCE_GPU: [], DOCKER_RESOURCE_NVIDIA-GPU: []}}
  warn: [hide-gpus, keep-allocation]
  <<: *gpu-pod
- name: AMD's variable, with no AMD node
  facts: [*gpu-node]
  pod:
    containers:
    - {name: app, image: rocm, env: [&amd-all {name: AMD_VISIBLE_DEVICES, value: all}]}
    - {name: modest, image: rocm, env: [{name: AMD_VISIBLE_DEVICES, value: void}]}
    - {name: logs, image: rocm}
  also: {app: {AMD_VISIBLE_DEVICES: []}, modest: {AMD_VISIBLE_DEVICES: [void]}, logs: {AMD_VISIBLE_DEVICES: []}}
  warn: [hide-gpus]
- name: with one, only AMD's own containers go without void
  facts: [{<<: *cpu-node, status: {allocatable: {amd.com/gpu: "8"}}}]
  pod:
    containers:
    - {name: amd, image: rocm, resources: {limits: {amd.com/gpu: 1}}, env: [*amd-all]}
    - *gpu-app
    - {name: greedy, image: cuda, resources: *gpu, env: [*amd-all]}
    - {name: logs, image: rocm}
  also:
    amd: {AMD_VISIBLE_DEVICES: []}
    app: &amd-void {AMD_VISIBLE_DEVICES: [void]}
    greedy: *amd-void
    logs: *amd-void
  adds: [*tolerate, {key: amd.com/gpu, operator: Exists, effect: NoSchedule}]
  class: nvidia
  warn: [keep-allocation]
- name: an AMD node that is known only by its taint
  facts: [{<<: *cpu-node, spec: {taints: [{key: amd.com/gpu, value: present, effect: NoSchedule}]}}]
  pod: {containers: [*cpu-app]}
  also: {app: *amd-void}

# Fractions
- name: Run:ai hands the fraction to the first container, whatever the annotation names
  meta: {annotations: {gpu-memory: "8192", gpu-fraction-container-name: logs}}
  pod:
    schedulerName: runai-scheduler
    containers:
    - &run-ai {name: app, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: c, key: RUNAI-VISIBLE-DEVICES}}}]}
    - {name: logs, image: cuda}
  env: {app: [[ref], []], logs: *hidden}
  <<: *gpu-pod
- name: a fraction that refers to a key which no guard covers
  meta: {annotations: {gpu-fraction: "0.5"}}
  pod:
    schedulerName: kai-scheduler
    containers: [{name: app, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: c, key: mine}}}]}]
  env: {app: *nvidia-only}
  warn: [hide-gpus]
  <<: *gpu-pod
- name: a fraction whose ConfigMap names GPUs already
  meta: {annotations: {gpu-fraction: "0.5"}}
  facts: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {RUNAI-VISIBLE-DEVICES: all}}]
  pod: {schedulerName: runai-scheduler, containers: [*run-ai]}
  deny: [env-from-override]
  <<: *gpu-pod
- name: and one whose key is still empty
  meta: {annotations: {gpu-fraction: "0.5"}}
  facts: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {RUNAI-VISIBLE-DEVICES: ""}}]
  pod: {schedulerName: runai-scheduler, containers: [*run-ai]}
  <<: *gpu-pod

# More device annotations
- name: Koordinator's allocation, written by the author
  meta: {annotations: {scheduling.koordinator.sh/device-allocated: '{"gpu": [{"minor": 1}]}'}}
  pod: {schedulerName: koord-scheduler, containers: [*cpu-app]}
  deny: [device-annotation]
- name: containerd's injector takes a device by its numbers
  meta: {annotations: {cdi-devices.noderesource.dev: "- a/b=all", devices.nri.io/container.app: "- {path: /x, type: c, major: 195}"}}
  pod: {containers: [*cpu-app, {name: logs, image: cuda}]}
  deny: [device-annotation]
- name: its mounts can request devices
  meta: {annotations: {mounts.nri.io/pod: "- {source: /dev/null, destination: /var/run/nvidia-container-devices/all}"}}
  pod: {containers: [*cpu-app]}
  deny: [device-annotation]
- name: other mounts, other devices and look-alike keys
  meta: {annotations: {mounts.nri.io/pod: "- {source: /data}", io.kubernetes.cri-o.Devices: /dev/fuse, devices.nri.io.example/x: y}}
  pod: {containers: [*cpu-app]}
- name: Kata's names, outside a virtual machine
  meta: {annotations: {cdi.k8s.io/gpu: nvidia.com/pgpu=0}}
  pod: {containers: [&kata-app {name: app, image: cuda, resources: {limits: {nvidia.com/pgpu: 1}}}]}
  adds: [*tolerate]
  deny: [device-annotation]
- name: Kata's names, past its own count
  meta: {annotations: {cdi.k8s.io/gpu: nvidia.com/pgpu=1}}
  pod: {runtimeClassName: kata, containers: [*kata-app]}
  adds: [*tolerate]
  deny: [device-annotation]

# Claims
- name: a template with admin access
  facts:
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: t}, spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com, adminAccess: true}}]}}}}
  pod:
    resourceClaims: [{name: c, resourceClaimTemplateName: t}]
    containers: [&claimant {name: app, image: cuda, resources: {claims: [{name: c}]}}]
  deny: [device-claim]
  adds: [*tolerate]
- name: a claim with admin access, in the oldest API version
  facts: [{apiVersion: resource.k8s.io/v1beta1, kind: ResourceClaim, metadata: {name: c}, spec: {devices: {requests: [{name: r, deviceClassName: any, adminAccess: true}]}}}]
  pod: &claiming {resourceClaims: [{name: c, resourceClaimName: c}], containers: [*claimant]}
  deny: [device-claim]
- name: a claim that may fall back on the class with every GPU
  facts: [{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c}, spec: {devices: {requests: [{name: r, firstAvailable: [{deviceClassName: nic}, {deviceClassName: compute-domain-daemon.nvidia.com}]}]}}}]
  pod: *claiming
  deny: [device-claim]
- name: that class as a resource
  pod: {containers: [{name: app, image: cuda, resources: {limits: {deviceclass.resource.kubernetes.io/compute-domain-daemon.nvidia.com: 1}}}]}
  deny: [device-claim]
- name: pinned to the node of its claim
  facts:
  - &allocated
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: c}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com}}]}}
    status: {allocation: {nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [gpu-1]}]}]}}}
  pod: {<<: *claiming, nodeName: gpu-1}
  adds: [*tolerate]
- name: pinned to another, whose device has the same name
  facts: [*allocated]
  pod: {<<: *claiming, nodeName: gpu-2}
  adds: [*tolerate]
  deny: [unbacked-request]

# What makes a GPU node
- name: privileged, and an untainted node has a card but advertises nothing
  facts: [{<<: *gpu-node, spec: {}, status: {}}]
  pod: {containers: [*privileged]}
  deny: [privileged-container]
- name: privileged, and an untainted node publishes GPUs through DRA
  facts:
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s}, spec: {driver: gpu.nvidia.com, nodeName: cpu-1, devices: [{name: gpu-0}]}}
  - *cpu-node
  pod: {containers: [*privileged]}
  deny: [privileged-container]
- name: network cards from DRA make no GPU node
  facts:
  - *cpu-node
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s}, spec: {driver: dra.net, nodeName: cpu-1, devices: [{name: eth1}]}}
  pod: {containers: [*privileged]}
- name: a taint under node.kubernetes.io that does not pass keeps pods off
  facts: [&own-taint {<<: *gpu-node, spec: {taints: [{key: node.kubernetes.io/gpu, effect: NoSchedule}]}}]
  pod: {containers: [*privileged]}
- name: and can be the policy's
  policy: {taints: [{key: node.kubernetes.io/gpu}]}
  facts: [*own-taint]
  pod: {nodeName: gpu-1, containers: [*cpu-app]}
  deny: [pinned-to-gpu-node]
- name: a taint that the policy lists never passes
  policy: {taints: [{key: node.cloudprovider.kubernetes.io/gpu}]}
  facts: [{<<: *gpu-node, spec: {taints: [{key: node.cloudprovider.kubernetes.io/gpu, effect: NoSchedule}]}}]
  pod: {containers: [*privileged]}
- name: a cordon keeps no privileged pod off for good
  facts: [{<<: *gpu-node, spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}}]
  pod: {containers: [*privileged]}
  deny: [privileged-container]

# The ready policies
- {name: default is the built-in policy, policy: default, pod: {containers: [*gpu-app]}, <<: *gpu-pod}
- name: aks tolerates its taint too
  policy: aks
  pod: {containers: [*gpu-app]}
  adds: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}, *tolerate]
  class: nvidia
- {name: openshift adds no class, policy: openshift, pod: {containers: [*gpu-app]}, adds: [*tolerate]}
- name: GPUDirect needs its policy
  meta: *tcpx-devices
  pod: {containers: [*tcpx, *gpu-app]}
  deny: [device-annotation]
  <<: *gpu-pod
- name: gpudirect admits the sidecar
  policy: gpudirect
  meta: *tcpx-devices
  pod: {containers: [{<<: *tcpx, securityContext: {privileged: true}}, *gpu-app]}
  env: {tcpxo-daemon: *untouched}
  <<: *gpu-pod
- name: gpudirect admits no other container
  policy: gpudirect
  meta: {annotations: {devices.gke.io/container.app: "- path: /dev/nvidia0"}}
  pod: {containers: [*cpu-app]}
  env: {app: *hidden}
  deny: [device-annotation]
- name: shared-gpu frees labelled pods
  policy: shared-gpu
  meta: {labels: {gpuveil.io/shared-gpu: "true"}}
  pod: {containers: [*cpu-app]}
  env: {app: *untouched}
  <<: *gpu-pod
- {name: shared-gpu frees no others, policy: shared-gpu, pod: {containers: [*cpu-app]}, env: {app: *hidden}}
- {name: strict denies a wildcard, policy: strict, pod: {containers: [*cpu-app], tolerations: [{operator: Exists}]}, deny: [incidental-toleration]}

# Exceptions
- name: an excused toleration leaves the GPUs hidden
  policy: &excused-cache {exceptions: [{checks: [stray-toleration], namespaces: ["nlp-*"], podLabels: {app: cache}, expiresAt: 2999-01-01, reason: OPS-7}]}
  meta: {namespace: nlp-dev, labels: {app: cache}}
  pod: &tolerant-cpu-pod {containers: [*cpu-app], tolerations: [*tolerate]}
  env: {app: *hidden}
  excused: [stray-toleration]
- {name: the same pod in another namespace, policy: *excused-cache, meta: {namespace: web, labels: {app: cache}}, pod: *tolerant-cpu-pod, deny: [stray-toleration]}
- {name: the same pod without the label, policy: *excused-cache, meta: {namespace: nlp-dev}, pod: *tolerant-cpu-pod, deny: [stray-toleration]}
- name: an exception that ran out
  policy: {exceptions: [&ran-out {checks: [stray-toleration], images: [cuda], expiresAt: "2021-06-30T12:00:00Z"}]}
  pod: *tolerant-cpu-pod
  deny: [stray-toleration]
- name: a later exception replaces it, and one container covers the whole pod
  policy: {exceptions: [{checks: [stray-toleration], containers: [setup]}, *ran-out]}
  pod: {<<: *tolerant-cpu-pod, initContainers: [{name: setup, image: busybox}]}
  excused: [stray-toleration]
- name: each privileged container needs its own exception
  policy: {exceptions: [{checks: [privileged-container], containers: [dind]}]}
  facts: [&open-node {<<: *gpu-node, spec: {}}]
  pod: {containers: [*privileged, {<<: *privileged, name: dind}]}
  env: {app: *hidden, dind: *hidden}
  excused: [privileged-container]
  deny: [privileged-container]
- name: an annotation for all containers does not hide behind many for the excused one
  policy: {exceptions: [{checks: [device-annotation], containers: ["app*"]}]}
  meta:
    annotations: {cdi-devices.noderesource.dev/container.app: nvidia, cdi-devices.noderesource.dev/container.app2: nvidia, cdi-devices.noderesource.dev/container.app3: nvidia, cdi-devices.nri.io/container.app: nvidia, cdi-devices.nri.io/container.app2: nvidia, cdi-devices.nri.io/container.app3: nvidia, devices.noderesource.dev/container.app: nvidia, devices.noderesource.dev/container.app2: nvidia, devices.noderesource.dev/container.app3: nvidia, devices.nri.io/container.app: nvidia, devices.nri.io/container.app2: nvidia, devices.nri.io/container.app3: nvidia, mounts.noderesource.dev/container.app: nvidia, mounts.noderesource.dev/container.app2: nvidia, mounts.noderesource.dev/container.app3: nvidia, mounts.nri.io/container.app: nvidia, mounts.nri.io/container.app2: nvidia, mounts.nri.io/container.app3: nvidia, nvidia.cdi.k8s.io: x}
  pod: {containers: [*cpu-app, {name: app2, image: cuda}, {name: app3, image: cuda}, {name: logs, image: cuda}]}
  excused: [device-annotation]
  deny: [device-annotation]
- name: an entry of allowUnrequested that ran out
  policy: {allowUnrequested: [{containers: [app], expiresAt: "2021-06-30"}]}
  pod: {containers: [*cpu-app]}
  env: {app: *hidden}
  warn: [lost-gpu]
- name: an entry of allowUnrequested for another namespace
  policy: {allowUnrequested: [{namespaces: [media]}]}
  meta: {namespace: web}
  pod: {containers: [*cpu-app]}
  env: {app: *hidden}

# Privileged pods that take a whole node
- name: eight GPUs, in two containers
  facts: [*gpu-node, &node-of-8 {<<: *gpu-node, metadata: {name: gpu-8}, status: {allocatable: {nvidia.com/gpu: "8"}}}]
  pod: {containers: [&privileged-4 {<<: *privileged, resources: {limits: {nvidia.com/gpu: 4}}}, {<<: *privileged-4, name: second}]}
  <<: *gpu-pod
- name: eight GPUs on a node that also has MIG devices
  facts: [{<<: *node-of-8, status: {allocatable: {nvidia.com/gpu: "8", nvidia.com/mig-1g.5gb: "7"}}}]
  pod: &whole-node {containers: [{<<: *privileged, resources: {limits: {nvidia.com/gpu: 8}}}]}
  deny: [privileged-container]
  <<: *gpu-pod
- name: a selector keeps the pod off the larger node
  facts: [*node-of-8, {<<: *gpu-node, status: {allocatable: {nvidia.com/gpu: "16"}}}]
  pod: {<<: *whole-node, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [gpu-8]}]}]}}}}
  <<: *gpu-pod
- name: eight shares of a GPU are no node
  pod: {containers: [{<<: *privileged, resources: {limits: {nvidia.com/gpu: 8, nvidia.com/gpumem: 100}}}]}
  deny: [privileged-container]
  <<: *gpu-pod
- name: AMD GPUs on an NVIDIA node, where the kubelet would ignore the request
  facts: [*node-of-8]
  pod: {nodeName: gpu-8, containers: [{<<: *privileged, resources: {limits: {amd.com/gpu: 8}}}]}
  adds: [&tolerate-amd-gpus {key: amd.com/gpu, operator: Exists, effect: NoSchedule}]
  deny: [privileged-container]
- {name: pinned to the node that it fills, facts: [*node-of-8], pod: {<<: *whole-node, nodeName: gpu-8}, <<: *gpu-pod}
- {name: four GPUs while a pool of larger nodes may exist, facts: [*gpu-node], pod: {containers: [*privileged-4]}, deny: [privileged-container], <<: *gpu-pod}
- {name: four GPUs where gpusPerNode says four, policy: {gpusPerNode: 4}, facts: [*gpu-node], pod: {containers: [*privileged-4]}, <<: *gpu-pod}

# A runtime class without its handler
- name: no node that offers GPUs has the handler
  facts:
  - &plain-class {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia}
  - {<<: *gpu-node, status: {allocatable: {nvidia.com/gpu: "4"}, runtimeHandlers: [{name: crun}]}}
  pod: {containers: [*gpu-app]}
  adds: [*tolerate]
- name: the only GPU node is still being set up
  facts: [*plain-class, {<<: *gpu-node, status: {runtimeHandlers: [{name: crun}]}}]
  pod: {containers: [*gpu-app]}
  <<: *gpu-pod
- name: startup taints are waited out
  facts:
  - <<: *gpu-node
    spec: {taints: [{key: nodewright.nvidia.com, value: runtime-required, effect: NoSchedule}, {key: readiness.k8s.io/driver, effect: NoSchedule}]}
  pod: {containers: [*gpu-app]}
  <<: *gpu-pod

# Signs that a GPU is expected
- {name: NVIDIA's class with no request, pod: {runtimeClassName: nvidia, containers: [*cpu-app]}, env: {app: *hidden}, warn: [lost-gpu]}
- {name: driver capabilities with no request, pod: {containers: [{<<: *cpu-app, env: [{name: NVIDIA_DRIVER_CAPABILITIES, value: all}]}]}, warn: [lost-gpu]}
- name: a GPU claim of the pod that its container does not name
  facts: [{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: card}, spec: {devices: {requests: [{exactly: {deviceClassName: gpu.nvidia.com}}]}}}]
  pod: {resourceClaims: [{name: card, resourceClaimName: card}], containers: [*cpu-app]}
  warn: [lost-gpu]
- name: AMD's device as a mount
  pod: {volumes: [{name: kfd, hostPath: {path: /dev/kfd}}], containers: [{<<: *cpu-app, volumeMounts: [{name: kfd, mountPath: /dev/kfd}]}]}
  env: {app: *nvidia-only}
  warn: [lost-gpu]
- {name: a name that sounds like a GPU, pod: &igpu {containers: [{<<: *cpu-app, resources: {limits: {example.com/igpu: 1}}}]}, env: {app: *nvidia-only}, warn: [lost-gpu]}
- {name: that name in otherResources, policy: {otherResources: [{name: "example.com/*", vendor: AMD}]}, pod: *igpu, env: {app: *nvidia-only}, adds: [*tolerate-amd-gpus]}
- {name: a wide pattern leaves a known name alone, policy: {otherResources: [{name: "nvidia.com/*", vendor: NVIDIA}]}, pod: {containers: [*gpu-app]}, env: {app: *untouched}, <<: *gpu-pod}
- {name: a helper of KubeVirt, meta: {labels: {kubevirt.io: hotplug-disk}}, pod: *tolerant-cpu-pod, warn: [incidental-toleration]}
- {name: a GPU DaemonSet that tainted nodes keep out, kind: DaemonSet, facts: [*gpu-node], pod: {containers: [*gpu-app]}, warn: [daemonset-toleration], <<: *gpu-pod}
- {name: a GPU DaemonSet where no node has the taint, kind: DaemonSet, facts: [*open-node], pod: {containers: [*gpu-app]}, <<: *gpu-pod}

# An extended resource that DRA serves
- name: more GPUs than DRA has
  facts: &served-by-dra
  - {<<: *gpu-node, status: {allocatable: {cpu: "8"}}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s}, spec: {driver: gpu.nvidia.com, nodeName: gpu-1, devices: [{name: a}, {name: b}]}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu.nvidia.com}, spec: {extendedResourceName: nvidia.com/gpu}}
  pod: {containers: [{<<: *cpu-app, resources: {limits: {nvidia.com/gpu: 3}}}]}
  warn: [unschedulable]
  <<: *gpu-pod
- {name: a pod that skips the scheduler gets no claim for it, facts: *served-by-dra, pod: {nodeName: gpu-1, containers: [*gpu-app]}, deny: [unbacked-request], <<: *gpu-pod}
