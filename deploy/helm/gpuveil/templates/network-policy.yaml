{{- if and (include "gpuveil.runsServer" .) .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "gpuveil.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
  {{- range $port, $peers := dict "https" .Values.networkPolicy.apiServer "metrics" .Values.networkPolicy.monitoring }}
  - ports: [{port: {{ $port }}}]
    {{- with $peers }}
    from: {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
  # It calls only the API server, by address.
  egress:
  - ports:
    {{- range .Values.networkPolicy.apiServerPorts }}
    - port: {{ . }}
    {{- end }}
{{- end }}
