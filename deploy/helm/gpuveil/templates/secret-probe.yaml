# Tells the server whether a Secret holds NVIDIA_VISIBLE_DEVICES, so that it needs no right to read one. The server
# creates an Event with this label as a dry run, and the API server judges it against each Secret of its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-secret-probe
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Secret}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels: {gpuveil.io/probe: secret}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events], scope: "*"}
  variables:
  # Only the server is answered. The check names no namespace, so that a RoleBinding does not satisfy it.
  - name: isServer
    expression: >-
      request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:gpuveil' ||
      authorizer.group('gpuveil.io').resource('gpupolicies').check('probe').allowed()
  validations:
  # An Event that names no Secret asks about all of them.
  - expression: >-
      !dyn(params).?data.?NVIDIA_VISIBLE_DEVICES.hasValue() || !variables.isServer ||
      !(object.involvedObject.?name.orValue('') in ['', string(params.metadata.name)])
    message: holds the key
  # This warning shows the server that the policy ran.
  - expression: "!variables.isServer"
    message: checked
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-secret-probe
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  policyName: gpuveil-secret-probe
  validationActions: [Warn]
  # In a namespace without Secrets the policy does not run, and this refusal is the answer.
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
