{{- if include "gpuveil.runsMonitor" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gpuveil.monitorMetadata" . | nindent 2 }}
---
# It only reads, and never a Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuveil-monitor
  labels: {{- include "gpuveil.monitorLabels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [namespaces, pods], verbs: [list]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list]}
- {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
- {apiGroups: [gpuveil.io], resources: [gpupolicies], verbs: [list]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices], verbs: [list]}
# Only those that a pod names.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get]}
# To check the install.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [zz-gpuveil]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [gpuveil-secret-probe]
  verbs: [get]
- {apiGroups: [""], resources: [services], resourceNames: [gpuveil], verbs: [get]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpuveil-monitor
  labels: {{- include "gpuveil.monitorLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuveil-monitor}
subjects:
- {kind: ServiceAccount, name: gpuveil-monitor, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
