apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "gpuveil.registrationMetadata" . | nindent 2 }}
webhooks:
# A pod that arrives with the label goes to a path that older releases lack. They would leave a forged label in place, so
# such a pod must fail while one of them still serves.
- name: labelled.gpuveil.io
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  {{- include "gpuveil.webhook" (list . "/mutate/labelled" "enforce") | nindent 2 }}
  objectSelector:
    matchExpressions: [{key: gpuveil.io/checked, operator: Exists}]
  rules: {{- include "gpuveil.newPods" . | nindent 2 }}
- name: mutate.gpuveil.io
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  {{- include "gpuveil.webhook" (list . "/mutate" "enforce") | nindent 2 }}
  {{- include "gpuveil.creations" . | nindent 2 }}
# Lets a second `kubectl apply` of a bare Pod through. It guards nothing, so it may fail.
- name: carry-over.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  {{- include "gpuveil.webhook" (list . "/mutate" "enforce") | nindent 2 }}
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], scope: "*"}
  matchConditions:
  - name: changed
    expression: |-
      {{- include "gpuveil.specChanged" . | nindent 6 }}
