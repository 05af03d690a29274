apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "gpuveil.registrationMetadata" . | nindent 2 }}
webhooks:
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
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], scope: "*"}
  matchConditions:
  - name: changed
    expression: |-
      {{- include "gpuveil.specChanged" . | nindent 6 }}
