apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "gpuveil.registrationMetadata" . | nindent 2 }}
# Creations and updates have entries of their own, because a match condition slows every call that it is on.
webhooks:
- name: validate.gpuveil.io
  failurePolicy: Fail
  timeoutSeconds: 10
  {{- include "gpuveil.webhook" (list . "/validate" "enforce") | nindent 2 }}
  {{- /* The value is absent after an upgrade with --reuse-values, and it is then true. */}}
  {{- if eq (toString .Values.oneCall) "false" }}
  objectSelector: {}
  {{- else }}
  # /mutate sets this label where it has run the checks itself, and removes it everywhere else.
  objectSelector:
    matchExpressions: [{key: gpuveil.io/checked, operator: DoesNotExist}]
  {{- end }}
  rules: {{- include "gpuveil.newPods" . | nindent 2 }}
- name: validate-debug.gpuveil.io
  failurePolicy: Fail
  timeoutSeconds: 10
  {{- include "gpuveil.webhook" (list . "/validate" "enforce") | nindent 2 }}
  objectSelector: {}
  rules: {{- include "gpuveil.debugContainers" . | nindent 2 }}
- name: validate-update.gpuveil.io
  failurePolicy: Fail
  timeoutSeconds: 10
  {{- include "gpuveil.webhook" (list . "/validate" "enforce") | nindent 2 }}
  {{- include "gpuveil.updates" . | nindent 2 }}
- name: audit.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  {{- include "gpuveil.webhook" (list . "/audit" "audit") | nindent 2 }}
  {{- include "gpuveil.creations" . | nindent 2 }}
- name: audit-update.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  {{- include "gpuveil.webhook" (list . "/audit" "audit") | nindent 2 }}
  {{- include "gpuveil.updates" . | nindent 2 }}
- name: templates.gpuveil.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  {{- include "gpuveil.webhook" (list . "/audit" "audit" "enforce") | nindent 2 }}
  objectSelector: {}
  rules:
  - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets, replicasets], scope: "*"}
  - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: "*"}
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers], scope: "*"}
  matchConditions:
  # Nobody reads a controller's warnings, and the owner of what it writes was reported already.
  - name: not-a-controller
    expression: >-
      !(request.userInfo.username in ['system:kube-controller-manager',
        'system:serviceaccount:kube-system:deployment-controller',
        'system:serviceaccount:kube-system:cronjob-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'])
