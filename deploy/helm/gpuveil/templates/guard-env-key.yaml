{{- if .Values.guards.envKey }}
{{- $keys := (include "gpuveil.guardedNames" . | fromYaml).envKeys }}
# An admitted pod can take its GPUs from these keys, even if they are written later: through envFrom, or as a fraction.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-env-key
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps, secrets], scope: "*"}
  matchConditions:
  {{- include "gpuveil.notTrusted" . | nindent 2 }}
  # The API server converts the whole object once for these conditions, and three times more if they hold.
  - name: has-a-key
    expression: >-
      ['data', 'binaryData'].exists(field, {{ toJson $keys }}.exists(key, dyn(object)[?field][?key].hasValue()))
  validations:
  # A Secret's stringData is folded into data before admission. dyn(): a Secret has no binaryData.
  # An empty value is harmless only for a key that envFrom cannot make the variable of.
  {{- range $key := $keys }}
  {{- $isVariable := eq $key "NVIDIA_VISIBLE_DEVICES" }}
  - expression: >-
      ['data', 'binaryData'].all(field,
        !dyn(object)[?field][?'{{ $key }}'].hasValue() ||
        dyn(object)[field]['{{ $key }}'] in
          [request.kind.kind == 'ConfigMap' && field == 'data' ? 'void' : '{{ b64enc "void" }}'{{ ternary "" ", ''" $isVariable }}] ||
        (oldObject != null && dyn(object)[?field][?'{{ $key }}'] == dyn(oldObject)[?field][?'{{ $key }}']))
    reason: Forbidden
    message: >-
      the key {{ $key }} would override a GPU allocation{{ ternary " through envFrom" "" $isVariable }}.
      Delete the key; to use a GPU, put "nvidia.com/gpu: 1" under the container's resources.limits
  {{- end }}
{{- include "gpuveil.guardBindings" (list . "gpuveil-env-key") }}
{{- end }}
