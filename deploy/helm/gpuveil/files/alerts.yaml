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
  # Several replicas may deny the same workload, so their counts of workloads are not added up.
  - alert: GpuveilDenialsRising
    expr: |-
      max by (namespace) (gpuveil_denied_workloads) >= 3
      and sum by (namespace) (increase(gpuveil_denials_total[10m])) > 10
      unless max by (namespace) (gpuveil_denied_workloads)
        < 2 * max by (namespace) (max_over_time(gpuveil_denied_workloads[1h] offset 30m))
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: gpuveil denies the pods of {{ $value }} workloads in the namespace {{ $labels.namespace }}, at least twice as many as before.
      description: "The server's log names them, and so does: gpuveil plan -n {{ $labels.namespace }}"
  - alert: GpuveilNotRegistered
    expr: max(gpuveil_registered) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: A webhook configuration of gpuveil is missing, so new pods can see GPUs that are not theirs.
      description: "Run helm upgrade for the chart again. Then find the pods that started meanwhile: gpuveil scan -A"
  - alert: GpuveilCacheStale
    expr: max by (kind) (gpuveil_cache_age_seconds) > 120
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A gpuveil replica cannot follow changes of the kind {{ $labels.kind }}, and judges pods by what it last saw.
      description: The server's log says why its watch fails. Look at its rights and its connection to the API server.
  - alert: GpuveilLogLinesDropped
    expr: sum(rate(gpuveil_log_lines_dropped_total[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: gpuveil drops log lines, so some denials leave no record.
      description: Nothing reads its standard error fast enough. Look at the node's runtime and disk, or lower logLevel.
# These need the chart's monitor.enabled. Without it they never fire.
- name: gpuveil-monitor
  rules:
  # A possible leak depends on the image, and most pods on an untainted GPU node have one. It counts only where the
  # namespace enforces.
  - alert: GpuveilLeak
    expr: |-
      sum by (namespace) (gpuveil_leaking_containers{certainty=~"certain|likely"}) > 0
      or sum by (namespace) (gpuveil_pods_needing_restart) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Containers in the namespace {{ $labels.namespace }} can see GPUs that are not theirs.
      description: "This names them, and the fix: gpuveil scan -n {{ $labels.namespace }}"
  # A new GPU node has a fault until its driver is installed.
  - alert: GpuveilFault
    expr: max by (fault) (gpuveil_faults) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The cluster has the fault {{ $labels.fault }}.
      description: The monitor's log has the cause and the fix, and so has gpuveil doctor.
  - alert: GpuveilUnprotectedGpuPods
    expr: max by (namespace) (gpuveil_unprotected_gpu_pods) > 0
    for: 1h
    labels: {severity: info}
    annotations:
      summary: The namespace {{ $labels.namespace }} runs GPU pods, and does not enforce.
      description: "To see what enforce would do there: gpuveil plan -n {{ $labels.namespace }}"
  # The look back keeps this alert alive when the monitor itself is gone.
  - alert: GpuveilMonitorStale
    expr: |-
      time() - max(max_over_time(gpuveil_monitor_last_pass_timestamp_seconds[6h]))
        > 2 * max(max_over_time(gpuveil_monitor_interval_seconds[6h])) + 300
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: gpuveil's monitor makes no whole pass over the cluster, so leaks and faults go unnoticed.
      description: The log of the Deployment gpuveil-monitor says what it could not read.
