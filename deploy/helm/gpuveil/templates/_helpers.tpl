{{- define "gpuveil.selector" -}}
app.kubernetes.io/name: gpuveil
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpuveil.labels" -}}
{{ include "gpuveil.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Of an object in the release's namespace. Labels come last, so that more can follow. */}}
{{- define "gpuveil.metadata" -}}
name: gpuveil
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "gpuveil.labels" . | nindent 2 }}
{{- end }}

{{/* Empty if the server is run some other way. */}}
{{- define "gpuveil.runsServer" -}}
{{ if not (or .Values.server.url .Values.server.caBundle) }}true{{ end }}
{{- end }}

{{/* Of both webhook configurations. Webhooks run in the order of these names, and we want to see the others' sidecars. */}}
{{- define "gpuveil.registrationMetadata" -}}
name: zz-gpuveil
labels: {{- include "gpuveil.labels" . | nindent 2 }}
annotations:
  # Otherwise AKS rewrites the namespace selectors, which fails upgrades and shows as drift.
  admissions.enforcer/disabled: "true"
{{- if not (include "gpuveil.runsServer" .) }}
{{- else if eq .Values.certificates.source "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/gpuveil
{{- else if eq .Values.certificates.source "openshift" }}
  service.beta.openshift.io/inject-cabundle: "true"
{{- end }}
{{- end }}

{{/*
Selects the namespaces in some modes. Takes (list $ MODE...).
NotIn also matches an absent or invalid label, which is how defaultMode applies.
Defaults are spelled out here and in each rule's scope. Server-side apply compares these parts whole, and would
see a conflict or drift without them.
*/}}
{{- define "gpuveil.namespaceSelector" -}}
{{- $ := first . -}}
{{- $modes := rest . -}}
{{- $others := list "disabled" "audit" "enforce" -}}
{{- range $modes }}{{ $others = without $others . }}{{ end -}}
{{- $excluded := concat (list $.Release.Namespace "kube-system") ($.Values.excludeNamespaces | default list) -}}
{{- if eq $.Values.certificates.source "cert-manager" -}}
{{- $excluded = append $excluded ($.Values.certificates.certManagerNamespace | default "cert-manager") -}}
{{- end -}}
{{- $isDefault := has $.Values.defaultMode $modes -}}
matchPolicy: Equivalent
namespaceSelector:
  matchExpressions:
  - key: gpuveil.io/mode
    operator: {{ ternary "NotIn" "In" $isDefault }}
    values: {{ ternary $others $modes $isDefault | toJson }}
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ $excluded | uniq | toJson }}
{{- end }}

{{/* What all webhook entries share. Takes (list $ PATH MODE...). */}}
{{- define "gpuveil.webhook" -}}
{{- $ := first . -}}
{{- $path := index . 1 -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  {{- if $.Values.server.url }}
  url: {{ print (trimSuffix "/" $.Values.server.url) $path | quote }}
  {{- else }}
  service: {namespace: {{ $.Release.Namespace | quote }}, name: gpuveil, port: {{ $.Values.server.port }}, path: {{ $path }}}
  {{- end }}
  {{- /* Never an empty one: applying that would wipe a bundle that something else has written. */}}
  {{- with $.Values.server.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
{{ include "gpuveil.namespaceSelector" (prepend (slice . 2) $) }}
{{- end }}

{{/* New containers. No condition filters these: one that is false at first is not asked again after another webhook's change. */}}
{{- define "gpuveil.creations" -}}
objectSelector: {}
rules:
{{ include "gpuveil.newPods" . }}
{{ include "gpuveil.debugContainers" . }}
{{- end }}

{{- define "gpuveil.newPods" -}}
- {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
{{- end }}

{{- define "gpuveil.debugContainers" -}}
- {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
{{- end }}

{{- define "gpuveil.specChanged" -}}
object.spec.?tolerations != oldObject.spec.?tolerations ||
object.spec.containers != oldObject.spec.containers ||
object.spec.?initContainers != oldObject.spec.?initContainers
{{- end }}

{{- define "gpuveil.notTrusted" -}}
- name: not-trusted
  expression: {{ printf "!(request.userInfo.username in %s)" (.Values.trustedUsers | default list | toJson) | quote }}
{{- end }}

{{/* The names that the server's rules depend on, as YAML. */}}
{{- define "gpuveil.guardedNames" -}}
{{ .Files.Get "files/guarded-names.yaml" }}
{{- end }}

{{/* A CEL test of whether `key` matches one of the guarded annotations' patterns. */}}
{{- define "gpuveil.isGuardedAnnotation" -}}
{{- $tests := list -}}
{{- range (include "gpuveil.guardedNames" . | fromYaml).annotations -}}
{{- $parts := splitList "*" . -}}
{{- if eq (len $parts) 1 -}}
{{- $tests = append $tests (printf "key == '%s'" .) -}}
{{- else if last $parts -}}
{{- $tests = append $tests (printf "(key.startsWith('%s') && key.endsWith('%s'))" (first $parts) (last $parts)) -}}
{{- else -}}
{{- $tests = append $tests (printf "key.startsWith('%s')" (first $parts)) -}}
{{- end -}}
{{- end -}}
{{ join " ||\n" $tests }}
{{- end }}

{{/*
The updates that can matter. Finalizers, labels and scheduling gates never depend on the server.
pods/status can write annotations too, but not the spec, whose comparison is most of the cost.
Searching tens of thousands of annotations would take seconds.
The three fields of the status decide which devices pods get. Kubelets and the scheduler write them, and must not wait
for the server. The check of the right names no namespace, so that a RoleBinding does not satisfy it.
*/}}
{{- define "gpuveil.updates" -}}
objectSelector: {}
rules:
- {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status], scope: "*"}
matchConditions:
- name: changed
  expression: |-
    ((request.?subResource.orValue('') == 'status' ?
       !request.userInfo.username.startsWith('system:node:') &&
       ['containerStatuses', 'initContainerStatuses', 'extendedResourceClaimStatus'].exists(field,
         object.?status[?field] != oldObject.?status[?field]) &&
       !['update', 'patch'].exists(verb, authorizer.group('').resource('pods').subresource('status').check(verb).allowed()) :
       {{- include "gpuveil.specChanged" . | nindent 7 }}) ||
     (object.metadata.?annotations != oldObject.metadata.?annotations &&
      [object, oldObject].exists(pod, size(pod.metadata.?annotations.orValue({})) > 1000 ||
        pod.metadata.?annotations.orValue({}).exists(key,
          object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key] && (
            {{- include "gpuveil.isGuardedAnnotation" . | nindent 12 }}))))) &&
    !(request.userInfo.username in {{ .Values.trustedUsers | default list | toJson }})
{{- end }}

{{/*
A guard denies where gpuveil enforces, and warns where it audits. Takes (list $ NAME).
Only the bindings select namespaces, because the API server parses a policy's own selectors for every write in the cluster.
*/}}
{{- define "gpuveil.guardBindings" -}}
{{- $ := first . -}}
{{- $name := last . -}}
{{- range $mode, $actions := dict "enforce" "[Deny]" "audit" "[Warn, Audit]" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ $mode }}
  labels: {{- include "gpuveil.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: {{ $actions }}
  matchResources: {{- include "gpuveil.namespaceSelector" (list $ $mode) | nindent 4 }}
    objectSelector: {}
{{- end }}
{{- end }}
