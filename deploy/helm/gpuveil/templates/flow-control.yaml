{{- /* The value is absent after an upgrade with --reuse-values, and it is then true. */}}
{{- if ne (toString .Values.flowControl) "false" }}
# The API server would put the server's reads in the same queue as the creations of pods that wait for those reads. A burst
# of such pods then fills the queue, and they wait for themselves until they are denied.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: gpuveil
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse: {type: Queue, queuing: {queues: 1, handSize: 1, queueLengthLimit: 500}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: gpuveil
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  matchingPrecedence: 700
  priorityLevelConfiguration: {name: gpuveil}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {name: gpuveil, namespace: {{ .Release.Namespace | quote }}}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
    nonResourceRules: [{verbs: [get], nonResourceURLs: [/apis]}]
{{- end }}
