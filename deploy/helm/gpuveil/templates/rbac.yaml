apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
---
# No pods, and no Secrets but its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuveil
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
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
{{- if and (include "gpuveil.runsServer" .) (eq .Values.certificates.source "self") }}
# To keep the caBundle right.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [zz-gpuveil]
  verbs: [get, patch]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpuveil
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuveil}
subjects:
- {kind: ServiceAccount, name: gpuveil, namespace: {{ .Release.Namespace | quote }}}
---
# Bind this, with a ClusterRoleBinding, to those who may loosen a namespace's mode or change its policy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuveil-assign
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
rules:
- {apiGroups: [gpuveil.io], resources: [gpupolicies], verbs: [assign, get, list]}
