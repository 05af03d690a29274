image:
  # No image is published. Build deploy/Dockerfile, push it, and name it here.
  repository: gpuveil
  # Empty: the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# What a namespace without the label gpuveil.io/mode gets: disabled, audit or enforce.
defaultMode: disabled

# Whether a pod that passes every check is admitted in one call instead of two. Such a pod gets the label gpuveil.io/checked.
oneCall: true
# Whether the server's requests get a queue of their own in the API server.
flowControl: true

# Namespaces that gpuveil never sees, whatever their labels, so that GPU drivers and the network can
# start while it is down. The release's own namespace and kube-system are always excluded.
excludeNamespaces:
- gpu-operator
- nvidia-gpu-operator
- nvidia-device-plugin
- nvidia-dra-driver-gpu
- dra-driver-nvidia-gpu
- gpu-resources
- gpu-fractioning
- nvidia-network-operator
- kube-amd-gpu
- node-feature-discovery
- kai-scheduler
- kai-resource-reservation
- runai
- runai-reservation
- calico-system
- tigera-operator
- cilium
- kube-flannel
- openshift-multus
- openshift-network-operator
- openshift-ovn-kubernetes

# Users who hand out GPUs. They may write the key NVIDIA_VISIBLE_DEVICES, add device annotations to
# pods, bind pods to nodes, and create any DRA claim.
trustedUsers:
- system:serviceaccount:kai-scheduler:binder
- system:serviceaccount:runai:binder
- system:serviceaccount:koordinator-system:koord-scheduler

# ValidatingAdmissionPolicies. They run inside the API server, and work while gpuveil is down.
guards:
  # Only valid labels, and only users with the verb assign may loosen the mode or change the policy.
  namespaceLabels: true
  # No ConfigMap or Secret gains the key NVIDIA_VISIBLE_DEVICES or RUNAI-VISIBLE-DEVICES, except as void.
  envKey: true
  # Only users who may bind pods in every namespace, as schedulers may, bind any.
  bindings: true
  # No DRA claim gets others' GPUs, and only a scheduler writes a claim's allocation.
  claims: true

certificates:
  # self needs no other software. The others are cert-manager and openshift.
  source: self
  # With self: how long each CA is valid, in m, h or d. It is replaced after two thirds of that.
  caLifetime: 365d
  # With cert-manager: an issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: internal}.
  # Empty: the chart makes one.
  issuerRef: {}
  # With cert-manager: its namespace. That is excluded too, because each of the two could otherwise wait for the other.
  certManagerNamespace: cert-manager

replicaCount: 2
# error, warn, info, or debug, which logs every review.
logLevel: info
# The request covers 5,000 nodes, and the limit a burst of the largest reviews beside them: see
# docs/performance.md. There is no CPU limit, because throttling would delay every pod.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}
priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
- {key: CriticalAddonsOnly, operator: Exists}
affinity: {}
podLabels: {}
podAnnotations: {}
# For a control plane that cannot reach pods' addresses. The ports must then be free on the nodes, and
# an upgrade needs one more node than there are replicas.
hostNetwork: false
ports:
  https: 8443
  metrics: 8080

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may send reviews, and that may read metrics. Empty: anyone.
  apiServer: []
  monitoring: []
  # All that the server may call: kubectl -n default get endpointslice kubernetes
  apiServerPorts: [443, 6443]

# Runs `gpuveil monitor`, which repeats scan and doctor and serves the results as metrics. Its account can read
# every pod, and no Secret. It shares the server's image, nodeSelector, tolerations, podLabels and podAnnotations.
monitor:
  enabled: false
  # How long it waits after each pass over the cluster, in s, m or h.
  interval: 5m
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}

# These two need the Prometheus Operator, and labels that its selectors match.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# To run `gpuveil serve` yourself, set url or caBundle. The chart then only registers it. Give the server
# defaultMode with --default-mode.
server:
  # Such as https://host:8443. Empty: the Service gpuveil in the release's namespace.
  url: ""
  # That Service's port.
  port: 443
  # The PEM certificate that the server's is checked against: --set-file server.caBundle=ca.crt
  caBundle: ""
