# Bind this, with a ClusterRoleBinding, to those who run explain, scan and plan. It only reads, and reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuveil-viewer
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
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
