{{- if .Values.guards.namespaceLabels }}
# A tenant who is cluster-admin through a RoleBinding may edit their own Namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-namespace-labels
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    # Both subresources can write labels.
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize], scope: "*"}
  variables:
  - {name: defaultMode, expression: "'{{ .Values.defaultMode }}'"}
  - {name: rank, expression: "{'disabled': 0, 'audit': 1, 'enforce': 2}"}
  - name: mode
    expression: object.metadata.?labels[?'gpuveil.io/mode'].orValue(variables.defaultMode)
  - name: oldMode
    expression: >-
      oldObject == null ? variables.defaultMode :
      oldObject.metadata.?labels[?'gpuveil.io/mode'].orValue(variables.defaultMode)
  - name: policy
    expression: object.metadata.?labels[?'gpuveil.io/policy'].orValue('default')
  - name: oldPolicy
    expression: >-
      oldObject == null ? 'default' : oldObject.metadata.?labels[?'gpuveil.io/policy'].orValue('default')
  # The registration takes an invalid value for defaultMode.
  - name: oldRank
    expression: variables.rank[?variables.oldMode].orValue(variables.rank[variables.defaultMode])
  validations:
  # Values are judged only when they change, or a namespace with an old typo could not be deleted.
  - expression: variables.mode == variables.oldMode || variables.mode in variables.rank
    message: gpuveil.io/mode must be enforce, audit or disabled
  - expression: >-
      variables.policy == variables.oldPolicy ||
      variables.policy.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
    message: "gpuveil.io/policy must be the name of a GpuPolicy; list them with: kubectl get gpupolicies"
  # These checks name no namespace, so that a RoleBinding does not satisfy them.
  - expression: >-
      variables.rank[?variables.mode].orValue(variables.oldRank) >= variables.oldRank ||
      authorizer.group('gpuveil.io').resource('gpupolicies').check('assign').allowed()
    reason: Forbidden
    message: loosening gpuveil.io/mode needs the verb assign on all gpupolicies; ask your cluster admin
  - expression: >-
      variables.policy == variables.oldPolicy ||
      authorizer.group('gpuveil.io').resource('gpupolicies').name(variables.policy).check('assign').allowed()
    reason: Forbidden
    messageExpression: "'changing gpuveil.io/policy needs the verb assign on gpupolicies/' + variables.policy + '; ask your cluster admin'"
  # Without its finalizer a Namespace is deleted while its RoleBindings stay, and those allow
  # creating it again without our labels.
  - expression: >-
      request.?subResource.orValue('') != 'finalize' || variables.oldRank == 0 ||
      !('kubernetes' in oldObject.?spec.?finalizers.orValue([])) ||
      'kubernetes' in object.?spec.?finalizers.orValue([]) ||
      authorizer.group('').resource('namespaces').subresource('finalize').check('update').allowed()
    reason: Forbidden
    message: removing the finalizer of a namespace that uses gpuveil needs cluster-wide rights
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuveil-namespace-labels
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  policyName: gpuveil-namespace-labels
  validationActions: [Deny]
{{- end }}
