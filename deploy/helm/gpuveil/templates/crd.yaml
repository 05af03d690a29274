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
