{{- if .Values.guards.envKey }}
# Through envFrom this key overrides a GPU allocation, even if it is written after the pod was admitted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-env-key
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "gpuveil.namespaceSelector" (list . "audit" "enforce") | nindent 4 }}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps, secrets], scope: "*"}
  matchConditions:
  {{- include "gpuveil.notTrusted" . | nindent 2 }}
  validations:
  # A Secret's stringData is folded into data before admission. dyn(): a Secret has no binaryData.
  - expression: >-
      ['data', 'binaryData'].all(field,
        !dyn(object)[?field].?NVIDIA_VISIBLE_DEVICES.hasValue() ||
        dyn(object)[field].NVIDIA_VISIBLE_DEVICES ==
          (request.kind.kind == 'ConfigMap' && field == 'data' ? 'void' : '{{ b64enc "void" }}') ||
        (oldObject != null &&
         dyn(object)[?field].?NVIDIA_VISIBLE_DEVICES == dyn(oldObject)[?field].?NVIDIA_VISIBLE_DEVICES))
    reason: Forbidden
    message: >-
      the key NVIDIA_VISIBLE_DEVICES would override a GPU allocation through envFrom.
      Delete the key; to use a GPU, put "nvidia.com/gpu: 1" under the container's resources.limits
{{- include "gpuveil.guardBindings" (list . "gpuveil-env-key") }}
{{- end }}
