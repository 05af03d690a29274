# Generated from deploy/helm/gpuveil by: UPDATE=1 tests/cluster/run chart::
# No image is published: docs/install.md says how to put yours in.
apiVersion: v1
kind: Namespace
metadata:
  name: gpuveil-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: gpuveil/templates/priority-quota.yaml
# Outside kube-system, GKE admits pods of the system priority classes only under a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpuveil
  namespace: "gpuveil-system"
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  hard: {pods: "1k"}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}

---
# Source: gpuveil/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpuveil
  namespace: "gpuveil-system"
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  # Neither a sole replica nor a broken one blocks a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuveil
      app.kubernetes.io/instance: "gpuveil"

---
# Source: gpuveil/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuveil
  namespace: "gpuveil-system"
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
---
# Source: gpuveil/templates/crd.yaml
# Generated from src/policy by: UPDATE=1 cargo test --test generated
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: gpupolicies.gpuveil.io
spec:
  group: gpuveil.io
  names:
    kind: GpuPolicy
    plural: gpupolicies
    singular: gpupolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.runtimeClassName
      name: Runtime-Class
      type: string
    - jsonPath: .status.expiry
      name: Expiry
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A GpuPolicy tells gpuveil how to treat the pods of the namespaces whose label gpuveil.io/policy names it. The one called default serves namespaces without that label.
        properties:
          spec:
            default: {}
            description: |-
              What gpuveil does to the pods of the namespaces that name this policy. Every field is optional. One that describes
              the cluster is inherited, if it is left out, from the GpuPolicy called default. Permissions are never inherited.
            properties:
              actions:
                additionalProperties:
                  description: What a policy does about the findings of one check.
                  enum:
                  - Deny
                  - Warn
                  - Ignore
                  type: string
                default: {}
                description: "What to do about a check, by its id: Deny, Warn or Ignore. Other checks keep their default."
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: has an unknown check; the valid ones are exposed-container, privileged-container, device-mount, device-annotation, device-claim, env-from-override, invalid-request, unbacked-request, stray-toleration, incidental-toleration, pinned-to-gpu-node, toleration-mismatch, daemonset-toleration, unschedulable, blind-gpu, lost-gpu
                  rule: self.all(id, id in ['exposed-container', 'privileged-container', 'device-mount', 'device-annotation', 'device-claim', 'env-from-override', 'invalid-request', 'unbacked-request', 'stray-toleration', 'incidental-toleration', 'pinned-to-gpu-node', 'toleration-mismatch', 'daemonset-toleration', 'unschedulable', 'blind-gpu', 'lost-gpu'])
              allowDriverLibraries:
                default: []
                description: |-
                  Containers that may keep NVIDIA_VISIBLE_DEVICES=none, which loads the driver's libraries. On some
                  nodes it also gives them devices.
                items:
                  description: |-
                    The containers that a permission is for. Give at least one of podLabels, containers, images and namespaces. All that
                    are given must match.
                  properties:
                    containers:
                      description: Patterns, of which the container's name must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    expiresAt:
                      description: "When the permission runs out: a date such as 2027-03-01, through which it lasts in UTC, or an RFC 3339 time."
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: is no date like 2027-03-01, and no time like 2027-03-01T12:00:00Z
                        rule: "self.matches('^[0-9]{4}(-[0-9]{2}){2}(T[0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9]))?$') && timestamp(size(self) == 10 ? self + 'T00:00:00Z' : self).getFullYear() > 0"
                    images:
                      description: Patterns, of which the container's image, as the pod writes it, must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    namespaces:
                      description: Patterns, of which the pod's namespace must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    podLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the pod must have, all of them.
                      maxProperties: 128
                      minProperties: 1
                      type: object
                    reason:
                      description: Why the permission was given, such as the number of a ticket. It appears in logs and reports.
                      maxLength: 1024
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: has an unknown field; the valid ones are podLabels, containers, images, namespaces, expiresAt, reason
                    rule: "size(dyn(self)) == (has(self.podLabels) ? 1 : 0) + (has(self.containers) ? 1 : 0) + (has(self.images) ? 1 : 0) + (has(self.namespaces) ? 1 : 0) + (has(self.expiresAt) ? 1 : 0) + (has(self.reason) ? 1 : 0)"
                  - message: an empty entry would exempt every container; give podLabels, containers, images or namespaces
                    rule: has(self.podLabels) || has(self.containers) || has(self.images) || has(self.namespaces)
                maxItems: 128
                type: array
              allowUnrequested:
                default: []
                description: Containers that may use every GPU of their node without a request.
                items:
                  description: |-
                    The containers that a permission is for. Give at least one of podLabels, containers, images and namespaces. All that
                    are given must match.
                  properties:
                    containers:
                      description: Patterns, of which the container's name must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    expiresAt:
                      description: "When the permission runs out: a date such as 2027-03-01, through which it lasts in UTC, or an RFC 3339 time."
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: is no date like 2027-03-01, and no time like 2027-03-01T12:00:00Z
                        rule: "self.matches('^[0-9]{4}(-[0-9]{2}){2}(T[0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9]))?$') && timestamp(size(self) == 10 ? self + 'T00:00:00Z' : self).getFullYear() > 0"
                    images:
                      description: Patterns, of which the container's image, as the pod writes it, must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    namespaces:
                      description: Patterns, of which the pod's namespace must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    podLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the pod must have, all of them.
                      maxProperties: 128
                      minProperties: 1
                      type: object
                    reason:
                      description: Why the permission was given, such as the number of a ticket. It appears in logs and reports.
                      maxLength: 1024
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: has an unknown field; the valid ones are podLabels, containers, images, namespaces, expiresAt, reason
                    rule: "size(dyn(self)) == (has(self.podLabels) ? 1 : 0) + (has(self.containers) ? 1 : 0) + (has(self.images) ? 1 : 0) + (has(self.namespaces) ? 1 : 0) + (has(self.expiresAt) ? 1 : 0) + (has(self.reason) ? 1 : 0)"
                  - message: an empty entry would exempt every container; give podLabels, containers, images or namespaces
                    rule: has(self.podLabels) || has(self.containers) || has(self.images) || has(self.namespaces)
                maxItems: 128
                type: array
              exceptions:
                default: []
                description: Checks that some containers pass. Nothing else changes for them.
                items:
                  description: Lets the containers that it matches pass some checks. Their GPUs stay hidden, and their pods gain no toleration.
                  properties:
                    checks:
                      description: The ids of the checks that pass.
                      items:
                        enum:
                        - exposed-container
                        - privileged-container
                        - device-mount
                        - device-annotation
                        - device-claim
                        - env-from-override
                        - invalid-request
                        - unbacked-request
                        - stray-toleration
                        - incidental-toleration
                        - pinned-to-gpu-node
                        - toleration-mismatch
                        - daemonset-toleration
                        - unschedulable
                        - blind-gpu
                        - lost-gpu
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    containers:
                      description: Patterns, of which the container's name must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    expiresAt:
                      description: "When the permission runs out: a date such as 2027-03-01, through which it lasts in UTC, or an RFC 3339 time."
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: is no date like 2027-03-01, and no time like 2027-03-01T12:00:00Z
                        rule: "self.matches('^[0-9]{4}(-[0-9]{2}){2}(T[0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9]))?$') && timestamp(size(self) == 10 ? self + 'T00:00:00Z' : self).getFullYear() > 0"
                    images:
                      description: Patterns, of which the container's image, as the pod writes it, must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    namespaces:
                      description: Patterns, of which the pod's namespace must match one.
                      items:
                        description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 128
                      minItems: 1
                      type: array
                    podLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the pod must have, all of them.
                      maxProperties: 128
                      minProperties: 1
                      type: object
                    reason:
                      description: Why the permission was given, such as the number of a ticket. It appears in logs and reports.
                      maxLength: 1024
                      type: string
                  required:
                  - checks
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: has an unknown field; the valid ones are checks, podLabels, containers, images, namespaces, expiresAt, reason
                    rule: "size(dyn(self)) == (has(self.checks) ? 1 : 0) + (has(self.podLabels) ? 1 : 0) + (has(self.containers) ? 1 : 0) + (has(self.images) ? 1 : 0) + (has(self.namespaces) ? 1 : 0) + (has(self.expiresAt) ? 1 : 0) + (has(self.reason) ? 1 : 0)"
                  - message: an empty entry would exempt every container; give podLabels, containers, images or namespaces
                    rule: has(self.podLabels) || has(self.containers) || has(self.images) || has(self.namespaces)
                maxItems: 128
                type: array
              extraDeviceClasses:
                description: More DRA device classes that give an NVIDIA GPU, as patterns.
                items:
                  description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 128
                type: array
              extraResources:
                description: More resource names that give an NVIDIA GPU, as patterns.
                items:
                  description: A pattern in which `*` stands for any text, `/` included, and `?` for one character.
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 128
                type: array
              gpusPerNode:
                description: |-
                  The most whole GPUs on any node, including the nodes of pools that are scaled to zero. A pod that requests this
                  many takes a whole node, and may be privileged.
                format: int32
                maximum: 65536.0
                minimum: 1.0
                type: integer
              otherResources:
                description: More resource names for GPUs that do not arrive through NVIDIA_VISIBLE_DEVICES.
                items:
                  description: |-
                    A resource for GPUs that do not arrive through NVIDIA_VISIBLE_DEVICES. Its containers keep the value void, and their
                    pods get the vendor's tolerations and no runtime class.
                  properties:
                    name:
                      description: The resource's name, as a pattern.
                      maxLength: 512
                      minLength: 1
                      type: string
                    vendor:
                      description: The maker of the GPUs.
                      enum:
                      - NVIDIA
                      - AMD
                      - Intel
                      - Hygon
                      - Iluvatar
                      - MetaX
                      - MooreThreads
                      - Biren
                      type: string
                  required:
                  - name
                  - vendor
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: has an unknown field; the valid ones are name, vendor
                    rule: "size(dyn(self)) == (has(self.name) ? 1 : 0) + (has(self.vendor) ? 1 : 0)"
                maxItems: 128
                type: array
              runtimeClassName:
                description: The RuntimeClass for NVIDIA pods that name none. It is added only while it exists. Empty adds none.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                type: string
              setCudaVisibleDevices:
                default: true
                description: |-
                  Whether containers without a GPU also get an empty CUDA_VISIBLE_DEVICES. Turn it off for
                  programs that crash on an empty one.
                type: boolean
              taints:
                description: |-
                  The taints that reserve GPU nodes. GPU pods get tolerations for them, and other pods may not
                  tolerate them. A list given here replaces the inherited one.
                items:
                  description: A taint that reserves GPU nodes.
                  properties:
                    effect:
                      default: NoSchedule
                      description: The taint's effect.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: The taint's key, such as nvidia.com/gpu.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    value:
                      description: The taint's value. Without one, a taint of this key counts whatever its value.
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    vendor:
                      description: Only pods with a GPU of this vendor get the toleration. Without one, all GPU pods do.
                      enum:
                      - NVIDIA
                      - AMD
                      - Intel
                      - Hygon
                      - Iluvatar
                      - MetaX
                      - MooreThreads
                      - Biren
                      type: string
                  required:
                  - key
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: has an unknown field; the valid ones are key, value, effect, vendor
                    rule: "size(dyn(self)) == (has(self.key) ? 1 : 0) + (has(self.value) ? 1 : 0) + (has(self.effect) ? 1 : 0) + (has(self.vendor) ? 1 : 0)"
                maxItems: 128
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: has an unknown field; the valid ones are taints, runtimeClassName, setCudaVisibleDevices, extraResources, otherResources, extraDeviceClasses, gpusPerNode, allowUnrequested, allowDriverLibraries, exceptions, actions
              rule: "size(dyn(self)) == (has(self.taints) ? 1 : 0) + (has(self.runtimeClassName) ? 1 : 0) + (has(self.setCudaVisibleDevices) ? 1 : 0) + (has(self.extraResources) ? 1 : 0) + (has(self.otherResources) ? 1 : 0) + (has(self.extraDeviceClasses) ? 1 : 0) + (has(self.gpusPerNode) ? 1 : 0) + (has(self.allowUnrequested) ? 1 : 0) + (has(self.allowDriverLibraries) ? 1 : 0) + (has(self.exceptions) ? 1 : 0) + (has(self.actions) ? 1 : 0)"
          status:
            description: What gpuveil makes of the policy.
            nullable: true
            properties:
              conditions:
                default: []
                description: |-
                  The condition Ready is True while the policy is in force. Its reason is RuntimeClassMissing or HandlerMissing
                  if the policy's runtime class is not added to pods, because it does not exist or no GPU node can run it.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expiry:
                description: How many of the policy's permissions have run out, and how many will within a week.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: gpuveil/templates/rbac.yaml
# No pods, and no Secrets but its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuveil
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
rules:
- {apiGroups: [gpuveil.io], resources: [gpupolicies], verbs: [get, list, watch]}
- {apiGroups: [gpuveil.io], resources: [gpupolicies/status], verbs: [patch]}
- {apiGroups: [""], resources: [namespaces, nodes], verbs: [get, list, watch]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
# Only those that a pod under review names.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices], verbs: [list, watch]}
# The Secret probe is an Event, created as a dry run, that only a holder of the verb probe gets an answer to.
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [gpuveil.io], resources: [gpupolicies], verbs: [probe]}
# To know whether ours are registered, and whether another webhook can change a pod after ours.
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [zz-gpuveil], verbs: [list, watch]}
# To keep the caBundle right.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [zz-gpuveil]
  verbs: [get, patch]
---
# Source: gpuveil/templates/rbac.yaml
# Bind this, with a ClusterRoleBinding, to those who may loosen a namespace's mode or change its policy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuveil-assign
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
rules:
- {apiGroups: [gpuveil.io], resources: [gpupolicies], verbs: [assign, get, list]}

---
# Source: gpuveil/templates/viewer-role.yaml
# Bind this, with a ClusterRoleBinding, to those who run explain, scan and plan. It only reads, and reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuveil-viewer
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
rules:
- {apiGroups: [""], resources: [namespaces, nodes, pods, replicationcontrollers], verbs: [get, list]}
- {apiGroups: [""], resources: [events], verbs: [list]}
# Only by name, for those that pods take variables from.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list]}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list]}
- {apiGroups: [gpuveil.io], resources: [gpupolicies], verbs: [get, list]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices], verbs: [list]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get, list]}
# These tell which namespaces are excluded, and the default mode.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [zz-gpuveil]
  verbs: [get]
# Common owners of GPU pods. A wildcard for all groups would cover Secrets too.
- {apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [get, list]}
- {apiGroups: [kubeflow.org], resources: [mpijobs, notebooks, pytorchjobs, tfjobs], verbs: [get, list]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list]}
- {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get, list]}
- {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [get, list]}

---
# Source: gpuveil/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpuveil
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuveil}
subjects:
- {kind: ServiceAccount, name: gpuveil, namespace: "gpuveil-system"}
---
# Source: gpuveil/templates/certificates.yaml
# The chart holds neither the Secret nor a caBundle, so no upgrade, rollback or GitOps sync can undo them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpuveil
  namespace: "gpuveil-system"
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [gpuveil-ca], verbs: [get, list, watch, update]}
# RBAC cannot limit this verb to a name.
- {apiGroups: [""], resources: [secrets], verbs: [create]}
---
# Source: gpuveil/templates/certificates.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpuveil
  namespace: "gpuveil-system"
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuveil}
subjects:
- {kind: ServiceAccount, name: gpuveil, namespace: "gpuveil-system"}

---
# Source: gpuveil/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: gpuveil
  namespace: "gpuveil-system"
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  selector:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
  ports:
  - {name: https, port: 443, targetPort: https}
  - {name: metrics, port: 8080, targetPort: metrics}

---
# Source: gpuveil/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpuveil
  namespace: "gpuveil-system"
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuveil
      app.kubernetes.io/instance: "gpuveil"
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # Every node routes to a new replica before an old one goes.
  minReadySeconds: 3
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuveil
        app.kubernetes.io/instance: "gpuveil"
        app.kubernetes.io/version: "0.2.0"
        app.kubernetes.io/managed-by: kubectl
    spec:
      serviceAccountName: gpuveil
      priorityClassName: "system-cluster-critical"
      # It serves for up to 30 s after SIGTERM, and drains for up to 10.
      terminationGracePeriodSeconds: 45
      enableServiceLinks: false
      hostNetwork: false
      # No user id: the image's is not root, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        maxSkew: 1
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: gpuveil
            app.kubernetes.io/instance: "gpuveil"
      - topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        maxSkew: 1
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: gpuveil
            app.kubernetes.io/instance: "gpuveil"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
      containers:
      - name: gpuveil
        image: "gpuveil:0.2.0"
        imagePullPolicy: IfNotPresent
        args:
        - serve
        - --listen=:8443
        - --admin-listen=:8080
        - --default-mode=disabled
        - --log-level=info
        - --ca-secret=gpuveil-ca
        - --ca-lifetime=365d
        env:
        - {name: NVIDIA_VISIBLE_DEVICES, value: void}
        ports:
        - {name: https, containerPort: 8443}
        - {name: metrics, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 5
        # Never depends on the API server: a restart would lose the caches that serve through an outage.
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError

---
# Source: gpuveil/templates/mutating-webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-gpuveil
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
  annotations:
    # Otherwise AKS rewrites the namespace selectors, which fails upgrades and shows as drift.
    admissions.enforcer/disabled: "true"
webhooks:
# A pod that arrives with the label goes to a path that older releases lack. They would leave a forged label in place, so
# such a pod must fail while one of them still serves.
- name: labelled.gpuveil.io
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /mutate/labelled}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["enforce"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector:
    matchExpressions: [{key: gpuveil.io/checked, operator: Exists}]
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
- name: mutate.gpuveil.io
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /mutate}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["enforce"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
# Lets a second `kubectl apply` of a bare Pod through. It guards nothing, so it may fail.
- name: carry-over.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /mutate}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["enforce"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], scope: "*"}
  matchConditions:
  - name: changed
    expression: |-
      object.spec.?tolerations != oldObject.spec.?tolerations ||
      object.spec.containers != oldObject.spec.containers ||
      object.spec.?initContainers != oldObject.spec.?initContainers

---
# Source: gpuveil/templates/validating-webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: zz-gpuveil
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
  annotations:
    # Otherwise AKS rewrites the namespace selectors, which fails upgrades and shows as drift.
    admissions.enforcer/disabled: "true"
# Creations and updates have entries of their own, because a match condition slows every call that it is on.
webhooks:
- name: validate.gpuveil.io
  failurePolicy: Fail
  timeoutSeconds: 10
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /validate}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["enforce"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  # /mutate sets this label where it has run the checks itself, and removes it everywhere else.
  objectSelector:
    matchExpressions: [{key: gpuveil.io/checked, operator: DoesNotExist}]
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
- name: validate-debug.gpuveil.io
  failurePolicy: Fail
  timeoutSeconds: 10
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /validate}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["enforce"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
- name: validate-update.gpuveil.io
  failurePolicy: Fail
  timeoutSeconds: 10
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /validate}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["enforce"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status], scope: "*"}
  matchConditions:
  - name: changed
    expression: |-
      ((request.?subResource.orValue('') == 'status' ?
         !request.userInfo.username.startsWith('system:node:') &&
         ['containerStatuses', 'initContainerStatuses', 'extendedResourceClaimStatus'].exists(field,
           object.?status[?field] != oldObject.?status[?field]) &&
         !['update', 'patch'].exists(verb, authorizer.group('').resource('pods').subresource('status').check(verb).allowed()) :
         object.spec.?tolerations != oldObject.spec.?tolerations ||
         object.spec.containers != oldObject.spec.containers ||
         object.spec.?initContainers != oldObject.spec.?initContainers) ||
       (object.metadata.?annotations != oldObject.metadata.?annotations &&
        [object, oldObject].exists(pod, size(pod.metadata.?annotations.orValue({})) > 1000 ||
          pod.metadata.?annotations.orValue({}).exists(key,
            object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key] && (
              key.startsWith('cdi.k8s.io/') ||
              key.startsWith('nvidia.cdi.k8s.io') ||
              (key.startsWith('nvidia.com/container.') && key.endsWith('.gpus.devices')) ||
              key == 'scheduling.koordinator.sh/device-allocated' ||
              key.startsWith('devices.gke.io') ||
              key == 'io.kubernetes.cri-o.Devices' ||
              key.startsWith('devices.nri.io') ||
              key.startsWith('devices.noderesource.dev') ||
              key.startsWith('cdi-devices.nri.io') ||
              key.startsWith('cdi-devices.noderesource.dev') ||
              key.startsWith('mounts.nri.io') ||
              key.startsWith('mounts.noderesource.dev') ||
              key == 'gpu-fraction' ||
              key == 'gpu-memory' ||
              (key.startsWith('nvidia.com/container.') && key.endsWith('.gpu-memory.request')) ||
              (key.startsWith('nvidia.com/container.') && key.endsWith('.gpu-memory.limit')) ||
              (key.startsWith('kai.scheduler/container.') && key.endsWith('.gpu-memory.portion.limit')) ||
              key == 'gpu-fraction-container-name' ||
              key == 'gpu-fraction-num-devices' ||
              key == 'runai/shared-gpu-configmap'))))) &&
      !(request.userInfo.username in ["system:serviceaccount:kai-scheduler:binder","system:serviceaccount:runai:binder","system:serviceaccount:koordinator-system:koord-scheduler"])
- name: audit.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /audit}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["audit"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
- name: audit-update.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /audit}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["audit"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status], scope: "*"}
  matchConditions:
  - name: changed
    expression: |-
      ((request.?subResource.orValue('') == 'status' ?
         !request.userInfo.username.startsWith('system:node:') &&
         ['containerStatuses', 'initContainerStatuses', 'extendedResourceClaimStatus'].exists(field,
           object.?status[?field] != oldObject.?status[?field]) &&
         !['update', 'patch'].exists(verb, authorizer.group('').resource('pods').subresource('status').check(verb).allowed()) :
         object.spec.?tolerations != oldObject.spec.?tolerations ||
         object.spec.containers != oldObject.spec.containers ||
         object.spec.?initContainers != oldObject.spec.?initContainers) ||
       (object.metadata.?annotations != oldObject.metadata.?annotations &&
        [object, oldObject].exists(pod, size(pod.metadata.?annotations.orValue({})) > 1000 ||
          pod.metadata.?annotations.orValue({}).exists(key,
            object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key] && (
              key.startsWith('cdi.k8s.io/') ||
              key.startsWith('nvidia.cdi.k8s.io') ||
              (key.startsWith('nvidia.com/container.') && key.endsWith('.gpus.devices')) ||
              key == 'scheduling.koordinator.sh/device-allocated' ||
              key.startsWith('devices.gke.io') ||
              key == 'io.kubernetes.cri-o.Devices' ||
              key.startsWith('devices.nri.io') ||
              key.startsWith('devices.noderesource.dev') ||
              key.startsWith('cdi-devices.nri.io') ||
              key.startsWith('cdi-devices.noderesource.dev') ||
              key.startsWith('mounts.nri.io') ||
              key.startsWith('mounts.noderesource.dev') ||
              key == 'gpu-fraction' ||
              key == 'gpu-memory' ||
              (key.startsWith('nvidia.com/container.') && key.endsWith('.gpu-memory.request')) ||
              (key.startsWith('nvidia.com/container.') && key.endsWith('.gpu-memory.limit')) ||
              (key.startsWith('kai.scheduler/container.') && key.endsWith('.gpu-memory.portion.limit')) ||
              key == 'gpu-fraction-container-name' ||
              key == 'gpu-fraction-num-devices' ||
              key == 'runai/shared-gpu-configmap'))))) &&
      !(request.userInfo.username in ["system:serviceaccount:kai-scheduler:binder","system:serviceaccount:runai:binder","system:serviceaccount:koordinator-system:koord-scheduler"])
- name: templates.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {namespace: "gpuveil-system", name: gpuveil, port: 443, path: /audit}
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: gpuveil.io/mode
      operator: In
      values: ["audit","enforce"]
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
  objectSelector: {}
  rules:
  - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets, replicasets], scope: "*"}
  - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: "*"}
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers], scope: "*"}
  matchConditions:
  # Nobody reads a controller's warnings, and the owner of what it writes was reported already.
  - name: not-a-controller
    expression: >-
      !(request.userInfo.username in ['system:kube-controller-manager',
        'system:serviceaccount:kube-system:deployment-controller',
        'system:serviceaccount:kube-system:cronjob-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'])

---
# Source: gpuveil/templates/flow-control.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: gpuveil
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  matchingPrecedence: 700
  priorityLevelConfiguration: {name: gpuveil}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {name: gpuveil, namespace: "gpuveil-system"}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
    nonResourceRules: [{verbs: [get], nonResourceURLs: [/apis]}]

---
# Source: gpuveil/templates/flow-control.yaml
# The API server would put the server's reads in the same queue as the creations of pods that wait for those reads. A burst
# of such pods then fills the queue, and they wait for themselves until they are denied.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: gpuveil
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse: {type: Queue, queuing: {queues: 1, handSize: 1, queueLengthLimit: 500}}
---
# Source: gpuveil/templates/guard-bindings.yaml
# A Binding sets a pod's node and annotations, and no pod webhook sees it. A tenant could put a GPU
# request on a node that lacks the resource, where it runs with every GPU. The check is made inside
# the API server, so scheduling never waits for gpuveil.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-bindings
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings], scope: "*"}
  matchConditions:
  - {name: not-the-scheduler, expression: "request.userInfo.username != 'system:kube-scheduler'"}
  - name: not-trusted
    expression: "!(request.userInfo.username in [\"system:serviceaccount:kai-scheduler:binder\",\"system:serviceaccount:runai:binder\",\"system:serviceaccount:koordinator-system:koord-scheduler\"])"
  validations:
  # These checks name no namespace, so that a RoleBinding does not satisfy them.
  - expression: >-
      authorizer.group('').resource('pods').subresource('binding').check('create').allowed() ||
      authorizer.group('').resource('bindings').check('create').allowed()
    reason: Forbidden
    message: >-
      only a scheduler with cluster-wide rights may bind pods here, because a binding skips gpuveil's checks.
      To choose a node, set nodeSelector or nodeName in the pod
---
# Source: gpuveil/templates/guard-claims.yaml
# A pod is admitted before its DRA claims need to exist, and a tenant may be able to write their allocation. The
# rules name no API version, so they match nothing where DRA is absent, and match its beta versions too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-claims
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [resourceclaimtemplates], scope: "*"}
    - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [resourceclaims, resourceclaims/status], scope: "*"}
  matchConditions:
  - name: not-trusted
    expression: "!(request.userInfo.username in [\"system:serviceaccount:kai-scheduler:binder\",\"system:serviceaccount:runai:binder\",\"system:serviceaccount:koordinator-system:koord-scheduler\"])"
  variables:
  - {name: claim, expression: "dyn(object)"}
  - {name: old, expression: "dyn(oldObject)"}
  # A pod takes over an old claim that names it as the owner, so a new owner counts as a new claim.
  - name: requests
    expression: >-
      request.operation == 'UPDATE' && variables.claim.metadata.?ownerReferences.orValue([]).all(owner,
        owner in variables.old.metadata.?ownerReferences.orValue([])) ? [] :
      (request.kind.kind == 'ResourceClaim' ? variables.claim.?spec : variables.claim.?spec.?spec)
        .?devices.?requests.orValue([])
  validations:
  # The controller that makes claims from templates is not excused, so an old template is covered too.
  - expression: >-
      !variables.requests.exists(one, one.?exactly.orValue(one).?adminAccess.orValue(false))
    reason: Forbidden
    message: adminAccess gives GPUs that others hold. Remove it; a node agent belongs in an excluded namespace
  - expression: >-
      !variables.requests.exists(one, ([one.?exactly.orValue(one)] + one.?firstAvailable.orValue([])).exists(choice,
        choice.?deviceClassName.orValue('') in ["compute-domain-daemon.nvidia.com"]))
    reason: Forbidden
    message: >-
      the class compute-domain-daemon.nvidia.com gives every GPU of a node. Claim GPUs of the class gpu.nvidia.com
  # These checks name no namespace, so that a RoleBinding does not satisfy them.
  - expression: >-
      request.?subResource.orValue('') != 'status' ||
      ['update', 'patch'].exists(verb,
        authorizer.group('resource.k8s.io').resource('resourceclaims').subresource('status').check(verb).allowed()) ||
      ((!variables.claim.?status.?allocation.hasValue() ||
        variables.claim.?status.?allocation == variables.old.?status.?allocation) &&
       variables.claim.?status.?reservedFor.orValue([]).all(pod, pod in variables.old.?status.?reservedFor.orValue([])))
    reason: Forbidden
    message: only a scheduler with cluster-wide rights may allocate devices to a claim, or reserve it for a pod
---
# Source: gpuveil/templates/guard-env-key.yaml
# An admitted pod can take its GPUs from these keys, even if they are written later: through envFrom, or as a fraction.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-env-key
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps, secrets], scope: "*"}
  matchConditions:
  - name: not-trusted
    expression: "!(request.userInfo.username in [\"system:serviceaccount:kai-scheduler:binder\",\"system:serviceaccount:runai:binder\",\"system:serviceaccount:koordinator-system:koord-scheduler\"])"
  # The API server converts the whole object once for these conditions, and three times more if they hold.
  - name: has-a-key
    expression: >-
      ['data', 'binaryData'].exists(field, ["NVIDIA_VISIBLE_DEVICES","RUNAI-VISIBLE-DEVICES"].exists(key, dyn(object)[?field][?key].hasValue()))
  validations:
  # A Secret's stringData is folded into data before admission. dyn(): a Secret has no binaryData.
  # An empty value is harmless only for a key that envFrom cannot make the variable of.
  - expression: >-
      ['data', 'binaryData'].all(field,
        !dyn(object)[?field][?'NVIDIA_VISIBLE_DEVICES'].hasValue() ||
        dyn(object)[field]['NVIDIA_VISIBLE_DEVICES'] in
          [request.kind.kind == 'ConfigMap' && field == 'data' ? 'void' : 'dm9pZA=='] ||
        (oldObject != null && dyn(object)[?field][?'NVIDIA_VISIBLE_DEVICES'] == dyn(oldObject)[?field][?'NVIDIA_VISIBLE_DEVICES']))
    reason: Forbidden
    message: >-
      the key NVIDIA_VISIBLE_DEVICES would override a GPU allocation through envFrom.
      Delete the key; to use a GPU, put "nvidia.com/gpu: 1" under the container's resources.limits
  - expression: >-
      ['data', 'binaryData'].all(field,
        !dyn(object)[?field][?'RUNAI-VISIBLE-DEVICES'].hasValue() ||
        dyn(object)[field]['RUNAI-VISIBLE-DEVICES'] in
          [request.kind.kind == 'ConfigMap' && field == 'data' ? 'void' : 'dm9pZA==', ''] ||
        (oldObject != null && dyn(object)[?field][?'RUNAI-VISIBLE-DEVICES'] == dyn(oldObject)[?field][?'RUNAI-VISIBLE-DEVICES']))
    reason: Forbidden
    message: >-
      the key RUNAI-VISIBLE-DEVICES would override a GPU allocation.
      Delete the key; to use a GPU, put "nvidia.com/gpu: 1" under the container's resources.limits
---
# Source: gpuveil/templates/guard-namespace-labels.yaml
# A tenant who is cluster-admin through a RoleBinding may edit their own Namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-namespace-labels
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    # Both subresources can write labels.
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize], scope: "*"}
  variables:
  - {name: defaultMode, expression: "'disabled'"}
  - {name: rank, expression: "{'disabled': 0, 'audit': 1, 'enforce': 2}"}
  - name: mode
    expression: object.metadata.?labels[?'gpuveil.io/mode'].orValue(variables.defaultMode)
  - name: oldMode
    expression: >-
      oldObject == null ? variables.defaultMode :
      oldObject.metadata.?labels[?'gpuveil.io/mode'].orValue(variables.defaultMode)
  - name: policy
    expression: object.metadata.?labels[?'gpuveil.io/policy'].orValue('default')
  - name: oldPolicy
    expression: >-
      oldObject == null ? 'default' : oldObject.metadata.?labels[?'gpuveil.io/policy'].orValue('default')
  # The registration takes an invalid value for defaultMode.
  - name: oldRank
    expression: variables.rank[?variables.oldMode].orValue(variables.rank[variables.defaultMode])
  validations:
  # Values are judged only when they change, or a namespace with an old typo could not be deleted.
  - expression: variables.mode == variables.oldMode || variables.mode in variables.rank
    message: gpuveil.io/mode must be enforce, audit or disabled
  - expression: >-
      variables.policy == variables.oldPolicy ||
      variables.policy.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
    message: "gpuveil.io/policy must be the name of a GpuPolicy; list them with: kubectl get gpupolicies"
  # These checks name no namespace, so that a RoleBinding does not satisfy them.
  - expression: >-
      variables.rank[?variables.mode].orValue(variables.oldRank) >= variables.oldRank ||
      authorizer.group('gpuveil.io').resource('gpupolicies').check('assign').allowed()
    reason: Forbidden
    message: loosening gpuveil.io/mode needs the verb assign on all gpupolicies; ask your cluster admin
  - expression: >-
      variables.policy == variables.oldPolicy ||
      authorizer.group('gpuveil.io').resource('gpupolicies').name(variables.policy).check('assign').allowed()
    reason: Forbidden
    messageExpression: "'changing gpuveil.io/policy needs the verb assign on gpupolicies/' + variables.policy + '; ask your cluster admin'"
  # Without its finalizer a Namespace is deleted while its RoleBindings stay, and those allow
  # creating it again without our labels.
  - expression: >-
      request.?subResource.orValue('') != 'finalize' || variables.oldRank == 0 ||
      !('kubernetes' in oldObject.?spec.?finalizers.orValue([])) ||
      'kubernetes' in object.?spec.?finalizers.orValue([]) ||
      authorizer.group('').resource('namespaces').subresource('finalize').check('update').allowed()
    reason: Forbidden
    message: removing the finalizer of a namespace that uses gpuveil needs cluster-wide rights
---
# Source: gpuveil/templates/secret-probe.yaml
# Tells the server whether a Secret holds NVIDIA_VISIBLE_DEVICES, so that it needs no right to read one. The server
# creates an Event with this label as a dry run, and the API server judges it against each Secret of its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-secret-probe
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Secret}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels: {gpuveil.io/probe: secret}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events], scope: "*"}
  variables:
  # Only the server is answered. The check names no namespace, so that a RoleBinding does not satisfy it.
  - name: isServer
    expression: >-
      request.userInfo.username == 'system:serviceaccount:gpuveil-system:gpuveil' ||
      authorizer.group('gpuveil.io').resource('gpupolicies').check('probe').allowed()
  validations:
  # An Event that names no Secret asks about all of them.
  - expression: >-
      !dyn(params).?data.?NVIDIA_VISIBLE_DEVICES.hasValue() || !variables.isServer ||
      !(object.involvedObject.?name.orValue('') in ['', string(params.metadata.name)])
    message: holds the key
  # This warning shows the server that the policy ran.
  - expression: "!variables.isServer"
    message: checked
---
# Source: gpuveil/templates/guard-bindings.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-bindings-audit
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-bindings
  validationActions: [Warn, Audit]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: gpuveil.io/mode
        operator: In
        values: ["audit"]
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
    objectSelector: {}
---
# Source: gpuveil/templates/guard-bindings.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-bindings-enforce
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-bindings
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: gpuveil.io/mode
        operator: In
        values: ["enforce"]
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
    objectSelector: {}

---
# Source: gpuveil/templates/guard-claims.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-claims-audit
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-claims
  validationActions: [Warn, Audit]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: gpuveil.io/mode
        operator: In
        values: ["audit"]
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
    objectSelector: {}
---
# Source: gpuveil/templates/guard-claims.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-claims-enforce
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-claims
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: gpuveil.io/mode
        operator: In
        values: ["enforce"]
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
    objectSelector: {}

---
# Source: gpuveil/templates/guard-env-key.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-env-key-audit
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-env-key
  validationActions: [Warn, Audit]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: gpuveil.io/mode
        operator: In
        values: ["audit"]
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
    objectSelector: {}
---
# Source: gpuveil/templates/guard-env-key.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-env-key-enforce
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-env-key
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: gpuveil.io/mode
        operator: In
        values: ["enforce"]
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: ["gpuveil-system","kube-system","gpu-operator","nvidia-gpu-operator","nvidia-device-plugin","nvidia-dra-driver-gpu","dra-driver-nvidia-gpu","gpu-resources","gpu-fractioning","nvidia-network-operator","kube-amd-gpu","node-feature-discovery","kai-scheduler","kai-resource-reservation","runai","runai-reservation","calico-system","tigera-operator","cilium","kube-flannel","openshift-multus","openshift-network-operator","openshift-ovn-kubernetes"]
    objectSelector: {}

---
# Source: gpuveil/templates/guard-namespace-labels.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-namespace-labels
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-namespace-labels
  validationActions: [Deny]

---
# Source: gpuveil/templates/secret-probe.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-secret-probe
  labels:
    app.kubernetes.io/name: gpuveil
    app.kubernetes.io/instance: "gpuveil"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: gpuveil-secret-probe
  validationActions: [Warn]
  # In a namespace without Secrets the policy does not run, and this refusal is the answer.
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
