{{- if .Values.guards.bindings }}
# A Binding sets a pod's node and annotations, and no pod webhook sees it. A tenant could put a GPU
# request on a node that lacks the resource, where it runs with every GPU. The check is made inside
# the API server, so scheduling never waits for gpuveil.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-bindings
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings], scope: "*"}
  matchConditions:
  - {name: not-the-scheduler, expression: "request.userInfo.username != 'system:kube-scheduler'"}
  {{- include "gpuveil.notTrusted" . | nindent 2 }}
  validations:
  # These checks name no namespace, so that a RoleBinding does not satisfy them.
  - expression: >-
      authorizer.group('').resource('pods').subresource('binding').check('create').allowed() ||
      authorizer.group('').resource('bindings').check('create').allowed()
    reason: Forbidden
    message: >-
      only a scheduler with cluster-wide rights may bind pods here, because a binding skips gpuveil's checks.
      To choose a node, set nodeSelector or nodeName in the pod
{{- include "gpuveil.guardBindings" (list . "gpuveil-bindings") }}
{{- end }}
