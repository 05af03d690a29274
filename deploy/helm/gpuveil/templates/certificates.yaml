{{- if not (include "gpuveil.runsServer" .) }}
{{- else if eq .Values.certificates.source "self" }}
# The chart holds neither the Secret nor a caBundle, so no upgrade, rollback or GitOps sync can undo them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [gpuveil-ca], verbs: [get, list, watch, update]}
# RBAC cannot limit this verb to a name.
- {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuveil}
subjects:
- {kind: ServiceAccount, name: gpuveil, namespace: {{ .Release.Namespace | quote }}}
{{- else if eq .Values.certificates.source "cert-manager" }}
{{- if not .Values.certificates.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: gpuveil-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
# A renewal reaches the caBundle at once and the pods a minute later. A lasting CA, which keeps its key
# when it is renewed itself, vouches for both the old certificate and the new.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: gpuveil-root
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  secretName: gpuveil-root
  commonName: gpuveil CA
  isCA: true
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: gpuveil-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
spec:
  ca: {secretName: gpuveil-root}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gpuveil.metadata" . | nindent 2 }}
spec:
  secretName: gpuveil-tls
  dnsNames: [gpuveil.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.certificates.issuerRef | default (dict "name" "gpuveil") | toJson }}
{{- end }}
