# What a namespace without the label gpuveil.io/mode gets: disabled, audit or enforce.
# Give the server the same value with --default-mode.
defaultMode: disabled

# Namespaces that gpuveil never sees, whatever their labels, so that GPU drivers and the network can
# start while it is down. The release's own namespace and kube-system are always excluded.
excludeNamespaces:
- gpu-operator
- nvidia-gpu-operator
- nvidia-device-plugin
- nvidia-dra-driver-gpu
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
# pods, and bind pods to nodes.
trustedUsers:
- system:serviceaccount:kai-scheduler:binder
- system:serviceaccount:runai:binder

# ValidatingAdmissionPolicies. They run inside the API server, and work while gpuveil is down.
guards:
  # Only valid labels, and only users with the verb assign may loosen the mode or change the policy.
  namespaceLabels: true
  # No ConfigMap or Secret gains the key NVIDIA_VISIBLE_DEVICES, except as void.
  envKey: true
  # Only users who may bind pods in every namespace, as schedulers may, bind any.
  bindings: true

# How the API server reaches `gpuveil serve`.
server:
  # Such as https://host:8443. Empty: the Service gpuveil in the release's namespace.
  url: ""
  # That Service's port.
  port: 443
  # The PEM certificate that the server's is checked against: --set-file server.caBundle=ca.crt
  caBundle: ""
