{{- if and (include "gpuveil.runsServer" .) (hasPrefix "system-" .Values.priorityClassName) }}
# Outside kube-system, GKE admits pods of the system priority classes only under a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
spec:
  hard: {pods: "1k"}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName | quote }}]}
{{- end }}
