{{- if include "gpuveil.runsServer" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "gpuveil.metadata" . | nindent 2 }}
  {{- if eq .Values.certificates.source "openshift" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: gpuveil-tls
  {{- end }}
spec:
  selector: {{- include "gpuveil.selector" . | nindent 4 }}
  ports:
  - {name: https, port: {{ .Values.server.port }}, targetPort: https}
  - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
