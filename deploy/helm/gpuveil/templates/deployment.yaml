{{- if include "gpuveil.runsServer" . }}
{{- $isManaged := eq .Values.certificates.source "self" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "gpuveil.selector" . | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # Every node routes to a new replica before an old one goes.
  minReadySeconds: 3
  template:
    metadata:
      labels:
        {{- include "gpuveil.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: gpuveil
      priorityClassName: {{ .Values.priorityClassName | quote }}
      # It serves for up to 30 s after SIGTERM, and drains for up to 10.
      terminationGracePeriodSeconds: 45
      enableServiceLinks: false
      hostNetwork: {{ .Values.hostNetwork }}
      # No user id: the image's is not root, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      {{- range $key, $otherwise := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
      - topologyKey: {{ $key }}
        whenUnsatisfiable: {{ $otherwise }}
        maxSkew: 1
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {{- include "gpuveil.selector" $ | nindent 12 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
      - name: gpuveil
        {{- with .Values.image }}
        image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        - serve
        - --listen=:{{ .Values.ports.https }}
        - --admin-listen=:{{ .Values.ports.metrics }}
        - --default-mode={{ .Values.defaultMode }}
        - --log-level={{ .Values.logLevel }}
        {{- if $isManaged }}
        - --ca-secret=gpuveil-ca
        - --ca-lifetime={{ .Values.certificates.caLifetime }}
        {{- else }}
        - --tls-dir=/tls
        {{- end }}
        env:
        - {name: NVIDIA_VISIBLE_DEVICES, value: void}
        ports:
        - {name: https, containerPort: {{ .Values.ports.https }}}
        - {name: metrics, containerPort: {{ .Values.ports.metrics }}}
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 5
        # Never depends on the API server: a restart would lose the caches that serve through an outage.
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
      {{- if not $isManaged }}
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - {name: tls, secret: {secretName: gpuveil-tls}}
      {{- end }}
{{- end }}
