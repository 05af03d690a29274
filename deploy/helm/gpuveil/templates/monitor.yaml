{{- if include "gpuveil.runsMonitor" . }}
{{- /* An upgrade with --reuse-values from a release without the monitor has none of the defaults of values.yaml. */}}
{{- $resources := .Values.monitor.resources | default (fromYaml "{requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 256Mi}}") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gpuveil.monitorMetadata" . | nindent 2 }}
spec:
  # A second replica would list every pod again, and be counted twice.
  replicas: 1
  selector:
    matchLabels: {{- include "gpuveil.monitorSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gpuveil.monitorLabels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: gpuveil-monitor
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
      - name: monitor
        {{- with .Values.image }}
        image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args: [monitor, "--listen=:8080", "--interval={{ .Values.monitor.interval | default "5m" }}"]
        env:
        - {name: NVIDIA_VISIBLE_DEVICES, value: void}
        # Otherwise it starts a thread for each of the node's cores.
        - {name: TOKIO_WORKER_THREADS, value: "2"}
        ports:
        - {name: metrics, containerPort: 8080}
        # Neither probe depends on a pass: the alert for a stale one needs the metrics.
        readinessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        resources: {{- toYaml $resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: v1
kind: Service
metadata: {{- include "gpuveil.monitorMetadata" . | nindent 2 }}
spec:
  selector: {{- include "gpuveil.monitorSelector" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gpuveil.monitorMetadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "gpuveil.monitorSelector" . | nindent 6 }}
  endpoints:
  # Without honorLabels, the label namespace would be that of the monitor's own pod.
  - {port: metrics, interval: {{ .Values.serviceMonitor.interval | quote }}, honorLabels: true}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "gpuveil.monitorMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "gpuveil.monitorSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
  - ports: [{port: metrics}]
    {{- with .Values.networkPolicy.monitoring }}
    from: {{- toYaml . | nindent 4 }}
    {{- end }}
  egress:
  - ports:
    {{- range .Values.networkPolicy.apiServerPorts }}
    - port: {{ . }}
    {{- end }}
{{- end }}
{{- end }}
