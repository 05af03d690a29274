{{- /* The value is absent after an upgrade with --reuse-values, and the guard is then on. */}}
{{- if ne (toString .Values.guards.claims) "false" }}
{{- $names := include "gpuveil.guardedNames" . | fromYaml }}
# A pod is admitted before its DRA claims need to exist, and a tenant may be able to write their allocation. The
# rules name no API version, so they match nothing where DRA is absent, and match its beta versions too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuveil-claims
  labels: {{- include "gpuveil.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [resourceclaimtemplates], scope: "*"}
    - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [resourceclaims, resourceclaims/status], scope: "*"}
  matchConditions:
  {{- include "gpuveil.notTrusted" . | nindent 2 }}
  variables:
  - {name: claim, expression: "dyn(object)"}
  - {name: old, expression: "dyn(oldObject)"}
  # A pod takes over an old claim that names it as the owner, so a new owner counts as a new claim.
  - name: requests
    expression: >-
      request.operation == 'UPDATE' && variables.claim.metadata.?ownerReferences.orValue([]).all(owner,
        owner in variables.old.metadata.?ownerReferences.orValue([])) ? [] :
      (request.kind.kind == 'ResourceClaim' ? variables.claim.?spec : variables.claim.?spec.?spec)
        .?devices.?requests.orValue([])
  validations:
  # The controller that makes claims from templates is not excused, so an old template is covered too.
  - expression: >-
      !variables.requests.exists(one, one.?exactly.orValue(one).?adminAccess.orValue(false))
    reason: Forbidden
    message: adminAccess gives GPUs that others hold. Remove it; a node agent belongs in an excluded namespace
  - expression: >-
      !variables.requests.exists(one, ([one.?exactly.orValue(one)] + one.?firstAvailable.orValue([])).exists(choice,
        choice.?deviceClassName.orValue('') in {{ toJson $names.deviceClasses }}))
    reason: Forbidden
    message: >-
      the class {{ join " or " $names.deviceClasses }} gives every GPU of a node. Claim GPUs of the class gpu.nvidia.com
  # These checks name no namespace, so that a RoleBinding does not satisfy them.
  - expression: >-
      request.?subResource.orValue('') != 'status' ||
      ['update', 'patch'].exists(verb,
        authorizer.group('resource.k8s.io').resource('resourceclaims').subresource('status').check(verb).allowed()) ||
      ((!variables.claim.?status.?allocation.hasValue() ||
        variables.claim.?status.?allocation == variables.old.?status.?allocation) &&
       variables.claim.?status.?reservedFor.orValue([]).all(pod, pod in variables.old.?status.?reservedFor.orValue([])))
    reason: Forbidden
    message: only a scheduler with cluster-wide rights may allocate devices to a claim, or reserve it for a pod
{{- include "gpuveil.guardBindings" (list . "gpuveil-claims") }}
{{- end }}
