groups:
- name: gpuveil
  rules:
  - alert: GpuveilUnavailable
    expr: absent(gpuveil_ready == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No gpuveil replica is ready, so enforcing namespaces refuse new pods.
      description: "A replica's /readyz and its log name the cause. To turn gpuveil off: kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration zz-gpuveil"
  # Only the API server sees a firewall or a wrong caBundle. It needs the API server's metrics.
  - alert: GpuveilCallsFailing
    expr: sum(rate(apiserver_admission_webhook_rejection_count{name=~".+[.]gpuveil[.]io", error_type="calling_webhook_error"}[2m])) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The API server's calls to gpuveil fail, so enforcing namespaces refuse new pods.
      description: gpuveil doctor checks the endpoints and the caBundle, and tries a pod.
  # gpuveil and cert-manager both renew with a third of the life left, or more.
  - alert: GpuveilCertificateExpiring
    expr: |-
      min by (certificate) (
        (gpuveil_certificate_expiry_timestamp_seconds - time())
        / (gpuveil_certificate_expiry_timestamp_seconds - gpuveil_certificate_issued_timestamp_seconds)
      ) < 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: gpuveil's {{ $labels.certificate }} certificate has not been renewed, and is in the last quarter of its life.
      description: The server's log says why. With cert-manager or OpenShift, look at the Secret gpuveil-tls.
  - alert: GpuveilSlow
    expr: histogram_quantile(0.99, sum by (le) (rate(gpuveil_review_duration_seconds_bucket[5m]))) > 0.25
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: One in a hundred of gpuveil's reviews takes over 250 ms.
      description: A slow API server shows as timeouts in gpuveil_lookups_total. Otherwise give the replicas more CPU.
  - alert: GpuveilDenialsRising
    expr: |-
      sum(increase(gpuveil_reviews_total{outcome="denied"}[10m])) > 10
      unless sum(rate(gpuveil_reviews_total{outcome="denied"}[10m]))
        < 3 * sum(rate(gpuveil_reviews_total{outcome="denied"}[1h] offset 30m))
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: gpuveil denies over three times as many pods as it did.
      description: gpuveil_findings_total{action="Deny"} names the rule, and the server's log the namespace and pod.
