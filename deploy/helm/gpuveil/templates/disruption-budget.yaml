{{- if include "gpuveil.runsServer" . }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
spec:
  # Neither a sole replica nor a broken one blocks a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gpuveil.selector" . | nindent 6 }}
{{- end }}
