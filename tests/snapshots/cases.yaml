# A healthy cluster, and what each command says when it is changed. `main.rs` runs these.
#   add:    objects to add, or to put in the place of the cluster's    remove: Kind/name to take away
#   forbid: resources that the user may not read                       run:    the command's arguments
#   file:   objects for a file, whose path stands in the arguments as FILE
#   status: the exit status (default: 0)                               expect: a path in `-o json` -> its value
shorthand:
- &gpu {limits: {nvidia.com/gpu: "1"}}
- &taint {key: nvidia.com/gpu, value: present, effect: NoSchedule}
- &tolerate {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
- &all [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
- &void [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
- &cpu-app {name: app, image: cuda}
- &gpu-app {name: app, image: cuda, resources: *gpu}
- &pod {apiVersion: v1, kind: Pod, metadata: {namespace: ml, name: p}}
- &node {apiVersion: v1, kind: Node, metadata: {name: odd}}
- &room {cpu: "64", memory: 256Gi, pods: "110"}
- &gpu-status {capacity: {<<: *room, nvidia.com/gpu: "4"}, runtimeHandlers: [{name: ""}, {name: runc}, {name: nvidia}]}
- &policy {apiVersion: gpuveil.io/v1alpha1, kind: GpuPolicy, metadata: {name: default}}
- &enforcing {apiVersion: v1, kind: Namespace, metadata: {name: ml, labels: {gpuveil.io/mode: enforce}}}
- &entry
  name: validate.gpuveil.io
  clientConfig: {url: "https://gpuveil.example"}
  namespaceSelector:
    matchExpressions:
    - {key: gpuveil.io/mode, operator: In, values: [enforce]}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
- &validating {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: zz-gpuveil}, webhooks: [*entry]}
- &mutating {<<: *validating, kind: MutatingWebhookConfiguration, webhooks: [{<<: *entry, name: mutate.gpuveil.io}]}
- &plugin-spec {containers: [{name: plugin, image: nvcr.io/nvidia/k8s-device-plugin:v0.17.0, env: *all}], tolerations: [*tolerate], runtimeClassName: nvidia}
- &plugin {apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: kube-system, name: plugin}, spec: {template: {spec: *plugin-spec}}}
- &slice {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s}, spec: {driver: gpu.nvidia.com, nodeName: odd, pool: {name: odd}, devices: [{name: gpu-0}, {name: gpu-1}]}}
- &web {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: ml, name: web}}
- &web-selector {matchLabels: {app: web}}
- &replica {namespace: ml, labels: {app: web, pod-template-hash: 5d9}, ownerReferences: [{kind: ReplicaSet, name: web-5d9, controller: true}]}

cluster:
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
- {apiVersion: v1, kind: Namespace, metadata: {name: ml}}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia}
- {<<: *node, metadata: {name: cpu-1}, status: {capacity: *room}}
- {<<: *node, metadata: {name: gpu-1, labels: {karpenter.sh/nodepool: a100}}, spec: {taints: [*taint]}, status: *gpu-status}
- *plugin
- <<: *pod
  metadata: {namespace: kube-system, name: plugin-x, ownerReferences: [{kind: DaemonSet, name: plugin, controller: true}]}
  spec: {<<: *plugin-spec, nodeName: gpu-1}
- <<: *pod
  metadata: {namespace: ml, name: train}
  spec: {nodeName: gpu-1, runtimeClassName: nvidia, tolerations: [*tolerate], containers: [{<<: *cpu-app, resources: {limits: {nvidia.com/gpu: "3"}}}]}

scan:
- name: a healthy cluster
  run: -A
  expect: {workloads: [], gpuNodes: 1, setApart/*/reason: [gpu-stack], namespaces/*/mode: [not-installed, not-installed]}
- name: the three certainties, the worst first
  add:
  - {<<: *pod, metadata: {namespace: ml, name: bare}, spec: {nodeName: gpu-1, containers: [*cpu-app]}}
  - {<<: *pod, metadata: {namespace: ml, name: more}, spec: {nodeName: gpu-1, containers: [{<<: *gpu-app, env: *all}]}}
  - {<<: *pod, metadata: {namespace: ml, name: root}, spec: {nodeName: gpu-1, containers: [{<<: *cpu-app, env: *void, securityContext: {privileged: true}}]}}
  run: -n ml
  status: 1
  expect:
    workloads/*/name: [root, more, bare]
    workloads/*/leaks/*/certainty: [[certain], [likely], [possible]]
    workloads/*/leaks/*/route: [[privileged], [env], [not-hidden]]
    namespaces/0/changes: {hide-gpus: 1, keep-allocation: 1, add-tolerations: 1, add-runtime-class: 1}
    namespaces/0/denials: {privileged-container: 1}
- name: pods that have ended, or are on other nodes, do not count
  add:
  - {<<: *pod, spec: {nodeName: cpu-1, containers: [{<<: *cpu-app, env: *all}]}}
  - {<<: *pod, metadata: {namespace: ml, name: done}, spec: {nodeName: gpu-1, containers: [*cpu-app]}, status: {phase: Succeeded}}
  - {<<: *pod, metadata: {namespace: ml, name: orphan}, spec: {nodeName: gone, containers: [{<<: *cpu-app, env: *all}]}}
  run: -n ml
  expect: {workloads: [], namespaces/0/pods: 3, namespaces/0/onGpuNodes: 1}
- name: replicas are one workload
  add:
  - {<<: *pod, metadata: {<<: *replica, name: web-5d9-a}, spec: &leaky {nodeName: gpu-1, containers: [*cpu-app]}}
  - {<<: *pod, metadata: {<<: *replica, name: web-5d9-b}, spec: *leaky}
  run: -n ml
  status: 1
  expect: {workloads/*/kind: [Deployment], workloads/0/leaks/*/pods: [2]}
- name: a Secret in envFrom
  add: &secret-leak
  - {apiVersion: v1, kind: Secret, metadata: {namespace: ml, name: s}, data: {NVIDIA_VISIBLE_DEVICES: YWxs}}
  - {<<: *pod, spec: {nodeName: gpu-1, containers: [{<<: *gpu-app, envFrom: [{secretRef: {name: s}}]}]}}
  run: -n ml
  status: 1
  expect: {workloads/0/leaks/*/route: [env-from], namespaces/0/denials: {env-from-override: 1}}
- name: a Secret that may not be read is no all-clear
  add: *secret-leak
  forbid: [secrets]
  run: -n ml
  status: 2
  expect: {workloads: [], notSeen/*/objects: [[ml/s]]}
- name: without nodes, those of GPU pods are known to have GPUs
  add: [{<<: *pod, spec: *leaky}]
  forbid: [nodes]
  run: -n ml
  status: 1
  expect: {gpuNodes: null, workloads/*/name: [p]}
- name: a DRA node, a claim with admin access, and a claim for a network card
  add:
  - {<<: *node, status: {capacity: *room}}
  - *slice
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: ml, name: admin}, spec: {devices: {requests: [{exactly: {deviceClassName: gpu.nvidia.com, adminAccess: true}}]}}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: ml, name: nic}, spec: {devices: {requests: [{exactly: {deviceClassName: dra.net}}]}}}
  - {<<: *pod, spec: {nodeName: odd, resourceClaims: [{name: c, resourceClaimName: admin}], containers: [&claimant {<<: *cpu-app, resources: {claims: [{name: c}]}}]}}
  - {<<: *pod, metadata: {namespace: ml, name: q}, spec: {nodeName: odd, resourceClaims: [{name: c, resourceClaimName: nic}], containers: [*claimant]}}
  run: -n ml
  status: 1
  expect: {gpuNodes: 2, workloads/*/leaks/*/route: [[claim], [not-hidden]]}
- name: pods that predate the opt-in
  add:
  - *enforcing
  - *mutating
  - *validating
  - {<<: *pod, spec: *leaky}
  - {<<: *pod, metadata: {namespace: ml, name: stray}, spec: {<<: *leaky, tolerations: [*tolerate]}}
  run: -A
  status: 1
  expect: {namespaces/*/mode: [excluded, enforce], namespaces/1/needRestart: [p], namespaces/1/needFixAndRestart: [stray]}
- name: the policy lets a container share
  add: [{<<: *policy, spec: {allowUnrequested: [{containers: [app]}]}}, {<<: *pod, spec: *leaky}]
  run: -n ml
  expect: {workloads: [], setApart/*/reason: [allowed, allowed]}
- name: a namespace whose policy is missing
  add: [&lost {apiVersion: v1, kind: Namespace, metadata: {name: ml, labels: {gpuveil.io/policy: absent}}}]
  run: -n ml
  expect: {namespaces/0/policy: absent, namespaces/0/denials: {policy-unavailable: 1}}
- name: an exception sets its own leak apart, and no other
  add:
  - {<<: *policy, spec: {exceptions: [{checks: [privileged-container], containers: [dind]}]}}
  - {<<: *pod, spec: {nodeName: gpu-1, containers: [&dind {name: dind, image: docker, env: *void, securityContext: {privileged: true}}]}}
  - {<<: *pod, metadata: {namespace: ml, name: q}, spec: {nodeName: gpu-1, containers: [*dind, *cpu-app]}}
  run: -n ml
  status: 1
  expect: {setApart/*/reason: [excused], workloads/*/leaks/*/route: [[not-hidden]], namespaces/0/wouldDeny: 0}
- name: a container between its restarts, by its own policy or by a rule
  add:
  - <<: *pod
    spec:
      nodeName: gpu-1
      restartPolicy: Never
      containers:
      - {name: always, image: cuda, env: *all, restartPolicy: Always}
      - {name: on-failure, image: cuda, env: *all, restartPolicy: OnFailure}
      - {name: by-rule, image: cuda, env: *all, restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]}
      - {name: other-code, image: cuda, env: *all, restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: NotIn, values: [42]}}]}
      - {name: ended, image: cuda, env: *all}
    status:
      containerStatuses:
      - {name: always, state: {terminated: {exitCode: 0}}}
      - {name: on-failure, state: &exit-42 {terminated: {exitCode: 42}}}
      - {name: by-rule, state: *exit-42}
      - {name: other-code, state: *exit-42}
      - {name: ended, state: *exit-42}
  - <<: *pod
    metadata: {namespace: ml, name: never}
    spec: {nodeName: gpu-1, restartPolicy: Always, containers: [{<<: *cpu-app, restartPolicy: Never}]}
    status: {containerStatuses: [{name: app, state: *exit-42}]}
  - <<: *pod
    metadata: {namespace: ml, name: whole-pod}
    spec:
      nodeName: gpu-1
      initContainers: [{name: set-up, image: cuda}]
      containers: [{<<: *gpu-app, restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]
    status: {initContainerStatuses: [{name: set-up, state: {terminated: {exitCode: 0}}}]}
  run: -n ml
  status: 1
  expect: {workloads/*/leaks/*/container: [[always, by-rule, on-failure], [set-up]]}
- name: a container that holds all of a node has nothing more to see, unless it holds shares
  add:
  - {<<: *pod, spec: {nodeName: gpu-1, containers: [{<<: *cpu-app, env: *all, resources: {limits: {nvidia.com/gpu: "4"}}}]}}
  - {<<: *pod, metadata: {namespace: ml, name: shares}, spec: {nodeName: gpu-1, containers: [{<<: *cpu-app, env: *all, resources: {limits: {nvidia.com/gpu: "4", nvidia.com/gpumem: "100"}}}]}}
  run: -n ml
  status: 1
  expect: {workloads/*/name: [shares]}

explain:
- name: a running pod
  run: -n ml train
  expect: {pod/containers/*/holds: [[3 nvidia.com/gpu]], pod/containers/*/sees: [allocation], pod/placement: null}
- name: what admission changed
  add:
  - <<: *pod
    metadata: {namespace: ml, name: p, annotations: {gpuveil.io/changes: "hide-gpus: logs; add-tolerations: app"}}
    spec: {nodeName: gpu-1, containers: [{<<: *gpu-app, env: *void}, {name: logs, image: cuda, env: *void}]}
  run: -A p
  expect: {pod/changed/*/rule: [hide-gpus, add-tolerations], pod/containers/*/sees: [allocation-hidden, hidden]}
- name: it fits
  add: [{<<: *pod, spec: &tolerant {tolerations: [*tolerate], containers: [*gpu-app]}}]
  run: -n ml p
  expect: {pod/placement/fits: true, pod/placement/groups/*/nodes: [[gpu-1], [cpu-1]]}
- name: other pods hold the GPUs, counting a sidecar's
  add:
  - <<: *pod
    spec: {<<: *tolerant, initContainers: [{name: cache, image: cuda, restartPolicy: Always, resources: {requests: {nvidia.com/gpu: "1"}}}]}
  run: -n ml p
  expect: {pod/placement/fits: false, pod/placement/groups/0/causes/*/id: [in-use], pod/placement/groups/0/holders/*/pod: [train]}
- name: too large for any node, with its overhead
  add: [{<<: *pod, spec: {<<: *tolerant, overhead: {cpu: 500m}, containers: [{<<: *cpu-app, resources: {limits: {cpu: "64", nvidia.com/gpu: "8"}}}]}}]
  run: -n ml p
  expect: {pod/placement/groups/0/causes/*/id: [too-small, too-small]}
- name: a toleration with another value
  add: [{<<: *pod, spec: {containers: [*gpu-app], tolerations: [{key: nvidia.com/gpu, value: "true"}]}}]
  run: -n ml p
  expect: {pod/placement/groups/0/causes/*/id: [toleration-mismatch]}
- name: a cordon, a starting node, a spot node and an idle card
  add:
  - {<<: *pod, spec: *tolerant}
  - {<<: *node, metadata: {name: gpu-1}, spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}, status: *gpu-status}
  - {<<: *node, metadata: {name: new}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}, status: *gpu-status}
  - {<<: *node, metadata: {name: spot}, spec: {taints: [{key: cloud.google.com/gke-spot, value: "true", effect: NoSchedule}]}, status: *gpu-status}
  - &idle-card {<<: *node, metadata: {name: odd, labels: {nvidia.com/gpu.present: "true"}}, spec: {taints: [*taint]}, status: {capacity: *room}}
  run: -n ml p
  expect: {pod/placement/groups/*/causes/*/id: [[taint], [node-not-ready], [cordoned], [not-advertised], [not-advertised]]}
- name: a selector, a gate, and a class that does not exist
  add: [{<<: *pod, spec: {<<: *tolerant, nodeSelector: {karpenter.sh/nodepool: h100}, schedulingGates: [{name: queue}], runtimeClassName: absent}}]
  run: -n ml p
  expect: {pod/causes/*/id: [scheduling-gate, missing-runtime-class], pod/placement/groups/0/causes/*/id: [selector]}
- name: affinity, and a resource that no node has
  add:
  - <<: *pod
    spec:
      tolerations: [*tolerate]
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}
      containers: [{<<: *cpu-app, resources: {limits: {nvidia.com/gpus: "1"}}}]
  run: -n ml p
  expect: {pod/causes/*/id: [no-such-resource], pod/placement/groups/0/causes/*/id: [affinity]}
- name: what is not checked leaves the answer open
  add: [{<<: *pod, spec: {<<: *tolerant, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}]
  run: -n ml p
  expect: {pod/placement/fits: null, pod/placement/notChecked: [volume claims]}
- name: a node that lacks the handler
  add:
  - {<<: *pod, spec: {nodeName: odd, runtimeClassName: nvidia, containers: [*gpu-app]}, status: {phase: Pending}}
  - &no-handler {<<: *node, spec: {taints: [*taint]}, status: {<<: *gpu-status, runtimeHandlers: [{name: runc}]}}
  - {apiVersion: v1, kind: Event, metadata: {namespace: ml, name: e}, involvedObject: {uid: p}, type: Warning, reason: FailedCreatePodSandBox, message: no runtime}
  run: -n ml p
  expect: {pod/causes/*/id: [missing-handler], pod/reported: no runtime}
- name: a Deployment whose pods are denied
  add: [*enforcing, *mutating, *validating, {<<: *web, spec: {selector: *web-selector, template: {spec: {containers: [*cpu-app], tolerations: [*tolerate]}}}}]
  run: -n ml deploy/web
  expect: {mode: enforce, workload/denials/*/rule: [stray-toleration], workload/wanted: 1, pod: null}
- name: a Deployment, and its Pending pod
  add:
  - {<<: *web, spec: {replicas: 2, selector: *web-selector, template: {spec: *tolerant}}}
  - {<<: *pod, metadata: {<<: *replica, name: web-5d9-a}, spec: {<<: *tolerant, nodeName: gpu-1}}
  - {<<: *pod, metadata: {<<: *replica, name: web-5d9-b}, spec: *tolerant}
  run: -n ml deployment web
  expect: {workload/pods: 2, workload/pending: 1, pod/name: web-5d9-b}
- name: a suspended Job
  add: [{<<: *web, apiVersion: batch/v1, kind: Job, spec: {suspend: true, selector: *web-selector, template: {spec: *tolerant}}}]
  run: -n ml job/web
  expect: {workload/causes/*/id: [suspended], workload/wanted: 0}
- name: a DaemonSet that no node suits
  add: [{<<: *web, kind: DaemonSet, spec: {selector: *web-selector, template: {spec: *tolerant}}}]
  run: -n ml ds/web
  expect: {workload/causes/*/id: [no-nodes]}
- name: DRA serves the resource, and a claim holds one of its two devices
  add:
  - {<<: *node, status: {capacity: *room, runtimeHandlers: [{name: runc}]}}
  - *slice
  - &dra-class {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu.nvidia.com}, spec: {extendedResourceName: nvidia.com/gpu}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: ml, name: c}, status: {allocation: {devices: {results: [{driver: gpu.nvidia.com, pool: odd}]}}}}
  - {<<: *pod, spec: {containers: [{<<: *cpu-app, resources: {limits: {nvidia.com/gpu: "2"}}}]}}
  remove: [Node/gpu-1]
  run: -n ml p
  expect: {pod/causes: [], pod/placement/groups/*/causes/*/id: [[in-use], [not-advertised]]}
- name: more devices of a class than its driver has
  add: [{<<: *node, status: {capacity: *room}}, *slice, {<<: *pod, spec: {containers: [{<<: *cpu-app, resources: {limits: {deviceclass.resource.kubernetes.io/gpu.nvidia.com: "64"}}}]}}]
  run: -n ml p
  expect: {pod/placement/fits: false, pod/placement/groups/0/causes/*/id: [too-small]}
- name: a claim for more devices than a node has
  add:
  - {<<: *node, status: {capacity: *room}}
  - *slice
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: ml, name: many}, spec: {devices: {requests: [{exactly: {deviceClassName: gpu.nvidia.com, count: 64}}]}}}
  - {<<: *pod, spec: {resourceClaims: [{name: c, resourceClaimName: many}], containers: [*claimant]}}
  run: -n ml p
  expect: {verdict/id: too-small, pod/placement/fits: false}
- name: a pool at zero, and no word from an autoscaler
  add: [&at-zero {<<: *pod, spec: {<<: *tolerant, nodeSelector: {karpenter.sh/nodepool: l4}}}]
  run: -n ml p
  expect: {verdict/id: selector, pod/autoscaler: null, pod/placement/groups/*/isExcluded: [true, true]}
- name: Cluster Autoscaler gave up, and then found a node
  add:
  - *at-zero
  - &no-scale-up {apiVersion: v1, kind: Event, metadata: {namespace: ml, name: e}, involvedObject: {uid: p}, lastTimestamp: "2026-01-01T10:00:00Z", reason: NotTriggerScaleUp, message: "pod didn't trigger scale-up: 1 max node group size reached"}
  - {<<: *no-scale-up, metadata: {namespace: ml, name: d}, lastTimestamp: "2026-01-01T10:05:00Z", reason: TriggeredScaleUp, message: "pod triggered scale-up: [{l4 0->1 (max: 4)}]"}
  run: -n ml p
  expect: {verdict/id: scaling-up, pod/autoscaler/isAddingNode: true}
- name: the pool is at its limit
  add: [*at-zero, *no-scale-up]
  run: -n ml p
  expect: {verdict/id: not-scaling-up}
- name: Karpenter brings a resource that no node has
  add:
  - {<<: *pod, spec: *tolerant}
  - {<<: *no-scale-up, source: {component: karpenter}, reason: Nominated, message: "Pod should schedule on: nodeclaim/l4-x7k2m"}
  - {<<: *no-scale-up, metadata: {namespace: ml, name: f}, lastTimestamp: "2026-01-01T10:05:00Z", source: {component: default-scheduler}, reason: FailedScheduling}
  remove: [Node/gpu-1]
  run: -n ml p
  expect: {verdict/id: scaling-up}
- name: other teams' taints are never advised, and the pod's own team's is
  add:
  - {<<: *pod, spec: {containers: [*gpu-app], tolerations: [*tolerate, {key: team, value: nlp}]}}
  - {<<: *node, metadata: {name: gpu-1}, spec: {taints: [*taint, {key: team, value: llm, effect: NoSchedule}]}, status: *gpu-status}
  - {<<: *node, metadata: {name: gpu-2}, spec: {taints: [{key: dedicated, value: gpu-research, effect: NoSchedule}]}, status: *gpu-status}
  - {<<: *node, metadata: {name: gpu-3}, spec: {taints: [{key: gpu-owner, value: vision, effect: NoSchedule}]}, status: *gpu-status}
  - {<<: *node, metadata: {name: gpu-4}, spec: {taints: [{key: tenant, value: ml, effect: NoSchedule}]}, status: *gpu-status}
  run: -n ml p
  expect:
    verdict/fix: 'Add the toleration {key: tenant, value: "ml", effect: NoSchedule}.'
    pod/placement/groups/*/causes/*/id: [[taint], [reserved-node], [reserved-node], [reserved-node], [not-advertised]]
- name: a pod group, and a feature that nodes must declare
  add: [{<<: *pod, spec: {<<: *tolerant, schedulingGroup: {podGroupName: gang}, hostNetwork: true, hostUsers: false}}]
  run: -n ml p
  expect: {verdict/id: not-checked, pod/placement/fits: null, pod/placement/notChecked: [its pod group, the nodes' declared features]}
- name: a running pod that leaks
  add: [{<<: *pod, spec: {nodeName: gpu-1, containers: [{<<: *cpu-app, env: *all}]}}]
  run: -n ml p
  expect: {verdict/id: leak}
- name: an idle CronJob whose next run will be denied
  add:
  - *enforcing
  - *mutating
  - *validating
  - &nightly {apiVersion: batch/v1, kind: CronJob, metadata: {namespace: ml, name: nightly}, spec: {schedule: "@daily", jobTemplate: {spec: {template: &stray {metadata: {labels: {app: web}}, spec: {containers: [*cpu-app], tolerations: [*tolerate]}}}}}}
  run: -n ml cj/nightly
  expect: {verdict/id: denied, workload/causes/*/id: [not-due], workload/wanted: null}
- name: a custom resource that owns pods through another
  add: &ray
  - {apiVersion: ray.io/v1, kind: RayJob, metadata: {namespace: ml, name: tune}}
  - {apiVersion: ray.io/v1, kind: RayCluster, metadata: {namespace: ml, name: tune-x, ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: tune, controller: true}]}}
  - <<: *pod
    metadata: {namespace: ml, name: head, ownerReferences: &of-ray [{apiVersion: ray.io/v1, kind: RayCluster, name: tune-x, controller: true}]}
    spec: {nodeName: gpu-1, containers: [{<<: *cpu-app, env: *all}]}
  - {<<: *pod, metadata: {namespace: ml, name: worker, ownerReferences: *of-ray}, spec: {containers: [*gpu-app]}}
  run: -n ml rayjob/tune
  expect: {workload/kind: RayJob, workload/pods: 2, pod/name: worker, verdict/id: taint}
- name: a custom resource that may not be read
  add: *ray
  forbid: [rayclusters]
  run: -n ml rayclusters.ray.io/tune-x
  expect: {workload/pods: 2, notSeen/*/mayHideFindings: [false]}
- name: a custom kind with a built-in one's name, whose template is denied
  add: [*enforcing, *mutating, *validating, {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {namespace: ml, name: gang}, spec: {tasks: [{template: *stray}]}}]
  run: -n ml jobs.batch.volcano.sh/gang
  expect: {verdict/id: denied}

plan:
- name: a healthy cluster
  run: -A
  expect: {summary: {workloads: 1, denied: 0, losesGpu: 0, warned: 0, changed: 0, unchanged: 1}, excluded: [kube-system]}
- name: templates without pods, a lost GPU, a warning and plain changes
  add: &mixed
  - *nightly
  - {<<: *web, spec: {replicas: 0, template: *stray}}
  - {<<: *web, kind: StatefulSet, metadata: {namespace: ml, name: notebook}, spec: {template: {spec: {containers: [{<<: *cpu-app, env: *all}]}}}}
  - {<<: *pod, metadata: {namespace: ml, name: large}, spec: {containers: [{<<: *cpu-app, resources: {limits: {nvidia.com/gpu: "16"}}}]}}
  - {<<: *pod, spec: *leaky}
  - {<<: *pod, metadata: {namespace: ml, name: q}, spec: {containers: [*gpu-app]}}
  run: -n ml
  status: 1
  expect:
    namespaces/0/workloads/*/name: [nightly, web, notebook, large, p, q]
    namespaces/0/workloads/*/outcome: [denied, denied, loses-gpu, warned, changed, changed]
    namespaces/0/workloads/*/mayUseGpusByImage: [false, false, false, false, true, false]
- name: pods count for their top owner
  add:
  - *nightly
  - {apiVersion: batch/v1, kind: Job, metadata: {namespace: ml, name: nightly-1, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, controller: true}]}, spec: {template: *stray}}
  - {<<: *pod, metadata: {namespace: ml, name: p, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly-1, controller: true}]}, spec: *leaky}
  run: -n ml
  status: 1
  expect: {namespaces/0/workloads/*/kind: [CronJob], namespaces/0/workloads/0/pods: 1, namespaces/0/workloads/0/findings/*/rule: [stray-toleration]}
- {name: a custom top owner, add: *ray, run: -n ml, status: 1, expect: {namespaces/0/workloads/*/kind: [RayJob], namespaces/0/workloads/0/pods: 2}}
- name: owners in a circle
  add:
  - {apiVersion: ray.io/v1, kind: RayCluster, metadata: {namespace: ml, name: tune-x, ownerReferences: *of-ray}}
  - {<<: *pod, metadata: {namespace: ml, name: p, ownerReferences: *of-ray}, spec: *leaky}
  run: -n ml
  expect: {namespaces/0/workloads/*/name: [tune-x]}
- name: what will not be made again is left out
  add:
  - {<<: *web, apiVersion: batch/v1, kind: Job, spec: {template: *stray}, status: {conditions: [{type: Complete, status: "True"}]}}
  - {<<: *web, kind: ReplicaSet, metadata: {namespace: ml, name: old, ownerReferences: *of-ray}, spec: {replicas: 0, template: *stray}}
  - {<<: *web, kind: StatefulSet, spec: {template: {spec: *tolerant}}, status: {updateRevision: new}}
  - <<: *pod
    metadata: {namespace: ml, name: web-0, labels: {controller-revision-hash: old}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: web, controller: true}]}
    spec: &stray-spec {nodeName: gpu-1, containers: [*cpu-app], tolerations: [*tolerate]}
  - {<<: *pod, metadata: {namespace: ml, name: p, deletionTimestamp: "2026-01-01T10:00:00Z"}, spec: *stray-spec}
  run: -n ml
  expect: {summary/denied: 0, namespaces/0/workloads/*/kind: [StatefulSet]}
- name: a sidecar that another webhook adds is only in the pods
  add:
  - {<<: *web, spec: {template: {spec: *tolerant}}}
  - {<<: *pod, metadata: {<<: *replica, name: web-5d9-a}, spec: {<<: *tolerant, nodeName: gpu-1, containers: [*gpu-app, *dind]}}
  run: -n ml
  status: 1
  expect: {namespaces/0/workloads/*/findings/*/containers: [[[dind]]]}
- name: a node that the author chose counts, and one that the scheduler chose does not
  add:
  - {<<: *node, status: *gpu-status}
  - {<<: *pod, metadata: {namespace: ml, name: pinned, managedFields: &chose-node [{fieldsV1: {"f:spec": {"f:nodeName": {}}}}]}, spec: *leaky}
  - {<<: *pod, metadata: {namespace: ml, name: pinned-away, managedFields: *chose-node}, spec: {nodeName: cpu-1, containers: [*dind]}}
  - {<<: *pod, metadata: {namespace: ml, name: scheduled-away}, spec: {nodeName: cpu-1, containers: [*dind]}}
  run: -n ml
  status: 1
  expect:
    namespaces/0/workloads/*/name: [pinned, scheduled-away, pinned-away]
    namespaces/0/workloads/*/findings/*/rule: [[pinned-to-gpu-node], [privileged-container], []]
- name: a GPU through envFrom is lost, and a pod on a node without GPUs has none to lose
  add:
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: ml, name: c}, data: {NVIDIA_VISIBLE_DEVICES: all}}
  - {<<: *pod, spec: {nodeName: gpu-1, containers: [{<<: *cpu-app, envFrom: [{configMapRef: {name: c}}]}]}}
  - {<<: *pod, metadata: {namespace: ml, name: q}, spec: {nodeName: cpu-1, containers: [{<<: *cpu-app, env: *all}]}}
  run: -n ml
  status: 1
  expect: {namespaces/0/workloads/*/outcome: [loses-gpu, warned]}
- {name: kinds that may not be listed are no all-clear, add: [*nightly], forbid: [cronjobs, nodes], run: -n ml, status: 2, expect: {notSeen/*/objects: [null, [cronjobs]]}}
- {name: nor is a Secret that may not be read, add: *secret-leak, forbid: [secrets], run: -n ml, status: 2, expect: {notSeen/*/objects: [[ml/s]]}}
- name: a file that excuses one workload and denies another
  add: *mixed
  file: [{<<: *policy, spec: {actions: {unschedulable: Deny}, exceptions: [{checks: [stray-toleration], podLabels: {app: web}}]}}]
  run: -f FILE
  status: 1
  expect: {summary/differences: {worse: 1, better: 2, other: 0}, namespaces/0/workloads/*/name: [large, nightly, web]}
- name: a file that changes nothing, though something is denied
  add: *mixed
  file: [*policy, {<<: *policy, metadata: {name: unused}}, {apiVersion: v1, kind: Namespace, metadata: {name: new}}]
  run: -f FILE
  expect: {summary/denied: 2, namespaces/0/workloads: []}
- name: a file that turns enforce on
  add: [*mutating, *validating, *nightly, {<<: *pod, spec: *leaky}]
  file: [*enforcing]
  run: -f FILE
  status: 1
  expect: {namespaces/0/today/mode: disabled, namespaces/0/mode: enforce, namespaces/0/workloads/*/difference: [worse, other]}
- name: a label stays unless an earlier apply has set it
  add:
  - *mutating
  - *validating
  - *nightly
  - {<<: *policy, metadata: {name: lax}, spec: {actions: {stray-toleration: Ignore}}}
  - <<: *enforcing
    metadata:
      name: ml
      labels: {gpuveil.io/mode: enforce, gpuveil.io/policy: lax}
      annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"metadata": {"labels": {"gpuveil.io/policy": "lax"}}}'}
  file: [{<<: *enforcing, metadata: {name: ml}}]
  run: -f FILE
  status: 1
  expect: {namespaces/0/mode: enforce, namespaces/0/policy: default, summary/differences/worse: 1}
- name: a file that withdraws a permission, from a pod that has our toleration
  add:
  - {<<: *policy, spec: {allowUnrequested: [{containers: [shell]}]}}
  - {<<: *pod, metadata: {namespace: ml, name: p, annotations: {gpuveil.io/changes: "add-tolerations: shell"}}, spec: {<<: *stray-spec, containers: [{name: shell, image: cuda}]}}
  file: [*policy]
  run: -f FILE
  status: 1
  expect: {namespaces/0/workloads/*/outcome: [loses-gpu]}
- name: a default that drops a taint strands the GPU pods of its heirs
  add: [*lost, {<<: *policy, metadata: {name: absent}, spec: {}}, {<<: *web, spec: {template: {spec: {containers: [*gpu-app]}}}}]
  file: [{<<: *policy, spec: {taints: []}}]
  run: -f FILE
  status: 1
  expect: {namespaces/0/workloads/*/findings/*/rule: [[unschedulable]]}
- name: the suggestion keeps the policy, and leaves out what is not advised
  add:
  - *lost
  - {<<: *policy, metadata: {name: absent, labels: {team: ml}}, spec: {gpusPerNode: 4, exceptions: [{checks: [device-mount], namespaces: [ml]}]}}
  - *nightly
  - {<<: *pod, spec: {tolerations: [*tolerate], containers: [*dind]}}
  - {<<: *web, spec: {template: {spec: {nodeName: cpu-1, containers: [*gpu-app]}}}}
  run: -n ml --suggest
  expect:
    items/*/metadata: [{name: absent, labels: {team: ml}}]
    items/0/spec:
      gpusPerNode: 4
      exceptions:
      - {checks: [device-mount], namespaces: [ml]}
      - {checks: [privileged-container, stray-toleration], containers: [dind], images: [docker], namespaces: [ml], reason: For Pod ml/p}
      - {checks: [stray-toleration], podLabels: {app: web}, containers: [app], images: [cuda], namespaces: [ml], reason: For CronJob ml/nightly}
- {name: nothing to suggest, run: -A --suggest, expect: {items: []}}

doctor:
- name: a healthy cluster
  expect: {faults: [], installed: false, pools/*/name: [a100], pools/0/gpus: {nvidia.com/gpu: {inUse: 3, total: 4}}}
- {name: an untainted GPU node, add: [{<<: *node, status: *gpu-status}], status: 1, expect: {faults/*/id: [untainted-gpu-node], faults/*/objects: [[odd]]}}
- {name: a card that is not advertised, add: [*idle-card], status: 1, expect: {faults/*/id: [gpu-not-advertised]}}
- name: the same card through DRA
  add:
  - *idle-card
  - *slice
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: ml, name: c}, status: {allocation: {devices: {results: [{driver: gpu.nvidia.com, pool: odd}]}}}}
  expect: {faults: [], pools/0/gpus: {gpu.nvidia.com: {inUse: 1, total: 2}}}
- name: a taint that neither the policy nor the stack knows
  add: &sku [{<<: *node, spec: {taints: [{key: sku, value: gpu, effect: NoSchedule}]}, status: *gpu-status}]
  status: 1
  expect: {faults/*/id: [unlisted-taint, stack-not-tolerating]}
- {name: the policy that fits it, add: *sku, run: --suggest, expect: {spec/taints/*/key: [nvidia.com/gpu, amd.com/gpu, sku], spec/runtimeClassName: nvidia}}
- name: a taint for repairs is no fault
  add: [{<<: *node, spec: {taints: [*taint, {key: gpu-unhealthy, effect: NoSchedule}]}, status: *gpu-status}]
  expect: {faults: []}
- {name: a missing class, remove: [RuntimeClass/nvidia], status: 1, expect: {faults/*/id: [missing-runtime-class]}}
- {name: a missing handler, add: [*no-handler], status: 1, expect: {faults/*/id: [missing-handler]}}
- {name: no class is suggested then, add: [*no-handler], run: --suggest, expect: {spec/runtimeClassName: ""}}
- name: a class whose selector leaves that node out
  add: [*no-handler, {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia, scheduling: {nodeSelector: {karpenter.sh/nodepool: a100}}}]
  expect: {faults: []}
- name: labels that do nothing
  add: [*enforcing, {apiVersion: v1, kind: Namespace, metadata: {name: typo, labels: {gpuveil.io/mode: enforcing, gpuveil.io/polcy: a}}}]
  status: 1
  expect: {faults/*/id: [bad-label, bad-label, label-without-effect]}
- name: a missing policy, and an invalid one
  add: [*lost, {<<: *policy, metadata: {name: broken}, spec: {actions: {no-such-check: Warn}}}]
  status: 1
  expect: {faults/*/id: [policy-unavailable, invalid-policy]}
- name: half an install, with no Service and no caBundle
  add: [{<<: *validating, webhooks: [{<<: *entry, clientConfig: {service: {namespace: gpuveil-system, name: gpuveil}}}]}]
  status: 1
  expect: {installed: true, faults/*/id: [half-installed, missing-secret-probe, no-endpoints, bad-ca-bundle]}
- name: a webhook that changes nothing, and the stack in its reach
  add: [*enforcing, *mutating, *validating, {<<: *plugin, metadata: {namespace: ml, name: plugin}}]
  status: 1
  expect: {faults/*/id: [missing-secret-probe, stack-enforced, dry-run-failed]}
- {name: without the right to list DaemonSets, forbid: [daemonsets], status: 2, expect: {faults: [], notSeen/*/mayHideFindings: [true]}}
- name: a DRA node that serves the resource and lacks the handler
  add: [{<<: *node, spec: {taints: [*taint]}, status: {capacity: *room, runtimeHandlers: [{name: runc}]}}, *slice, *dra-class]
  status: 1
  expect: {faults/*/id: [missing-handler]}
- {name: no GPU node has the handler, add: [*no-handler], remove: [Node/gpu-1], expect: {faults: []}}
- name: an exception that ran out, and a policy that does not inherit a taint
  add:
  - &site-default {<<: *policy, spec: {taints: [{key: nvidia.com/gpu}, {key: sku, value: gpu}], gpusPerNode: 16}}
  - {<<: *policy, metadata: {name: old}, spec: {taints: [{key: nvidia.com/gpu}], exceptions: [{checks: [device-mount], namespaces: [ml], expiresAt: "2021-06-30", reason: OPS-7}]}}
  expect: {faults: []}
- name: what a policy inherits stays out of its suggestion
  add: [*site-default, *lost, {<<: *policy, metadata: {name: absent}, spec: {setCudaVisibleDevices: false}}]
  run: --suggest -n ml
  expect: {spec: {setCudaVisibleDevices: false}}
- name: an invalid default takes its heirs with it
  add: [{<<: *policy, spec: {taints: all}}, *lost, {<<: *policy, metadata: {name: absent}, spec: {}}]
  run: -n ml
  status: 1
  expect: {faults/*/id: [policy-unavailable, invalid-policy]}
- name: the class of the device plugin, a virtual machine's card, and no startup taint
  add:
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia-cdi}, handler: nvidia-cdi}
  - {<<: *plugin, spec: {template: {spec: {<<: *plugin-spec, runtimeClassName: nvidia-cdi}}}}
  - <<: *node
    metadata: {name: gpu-1}
    spec: {taints: [*taint, {key: startup-taint.cluster-autoscaler.kubernetes.io/gpu, effect: NoSchedule}]}
    status: {capacity: {nvidia.com/gpu: "2", nvidia.com/GA102GL_A10: "1"}, runtimeHandlers: [{name: nvidia}, {name: nvidia-cdi}]}
  run: --suggest
  expect:
    spec/runtimeClassName: nvidia-cdi
    spec/gpusPerNode: 2
    spec/otherResources: [{name: nvidia.com/GA102GL_A10, vendor: NVIDIA}]
    spec/taints/*/key: [nvidia.com/gpu, amd.com/gpu]
