# For `promtool test rules`. Each test has a time at which no alert may fire, and one at which exactly one must.
rule_files: [../../deploy/helm/gpuveil/files/alerts.yaml]
evaluation_interval: 1m
tests:
- name: one replica is enough, and unready ones are not
  interval: 1m
  input_series:
  - {series: 'gpuveil_ready{pod="a"}', values: 0x20}
  - {series: 'gpuveil_ready{pod="b"}', values: 1x9 0 1x4 0x4}
  promql_expr_test:
  - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 10m, exp_samples: []}
  - {expr: *firing, eval_time: 19m, exp_samples: [{labels: '{alertname="GpuveilUnavailable"}', value: 1}]}
- name: no replica at all
  interval: 1m
  input_series:
  - {series: gpuveil_ready, values: 1x4 stale}
  promql_expr_test:
  - {expr: *firing, eval_time: 6m, exp_samples: []}
  - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="GpuveilUnavailable"}', value: 1}]}
- name: calls fail while the replicas look well; denials and other webhooks do not count
  interval: 1m
  input_series:
  - &ready {series: gpuveil_ready, values: 1x1500}
  - series: apiserver_admission_webhook_rejection_count{name="validate.gpuveil.io", error_type="no_error"}
    values: 0+9x30
  - series: apiserver_admission_webhook_rejection_count{name="other.example.com", error_type="calling_webhook_error"}
    values: 0+9x30
  - series: apiserver_admission_webhook_rejection_count{name="mutate.gpuveil.io", error_type="calling_webhook_error"}
    values: 0x4 1x14 2+1x10
  promql_expr_test:
  - {expr: *firing, eval_time: 10m, exp_samples: []}
  - {expr: *firing, eval_time: 28m, exp_samples: [{labels: '{alertname="GpuveilCallsFailing"}', value: 1}]}
- name: a day's certificate that is not renewed at half time
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_certificate_issued_timestamp_seconds{certificate="serving"}', values: 0x1500}
  - {series: 'gpuveil_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 86400x1500}
  - {series: 'gpuveil_certificate_issued_timestamp_seconds{certificate="ca"}', values: -21000000x1500}
  - {series: 'gpuveil_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 10536000x1500}
  promql_expr_test:
  - {expr: *firing, eval_time: 17h, exp_samples: []}
  - {expr: *firing, eval_time: 19h, exp_samples: [{labels: '{alertname="GpuveilCertificateExpiring"}', value: 1}]}
- name: one slow review in 200, and then one in 20
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_review_duration_seconds_bucket{le="0.1024"}', values: 0+199x20 4170+190x20}
  - {series: 'gpuveil_review_duration_seconds_bucket{le="0.4096"}', values: 0+199x20 4170+190x20}
  - {series: 'gpuveil_review_duration_seconds_bucket{le="+Inf"}', values: 0+200x41}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: []}
  - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="GpuveilSlow"}', value: 1}]}
- name: one workload's retries on four replicas, and then three workloads of another namespace
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_denied_workloads{namespace="ml", pod="a"}', values: 0x10 1x200}
  - {series: 'gpuveil_denied_workloads{namespace="ml", pod="b"}', values: 0x10 1x200}
  - {series: 'gpuveil_denied_workloads{namespace="ml", pod="c"}', values: 0x10 1x200}
  - {series: 'gpuveil_denied_workloads{namespace="ml", pod="d"}', values: 0x10 1x200}
  - {series: 'gpuveil_denials_total{namespace="ml", pod="a"}', values: 0x10 0+900x200}
  - {series: 'gpuveil_denied_workloads{namespace="web", pod="a"}', values: _x120 3x80}
  - {series: 'gpuveil_denials_total{namespace="web", pod="a"}', values: _x120 3+3x80}
  promql_expr_test:
  - {expr: 'max_over_time(ALERTS[2h])', eval_time: 119m, exp_samples: []}
  - expr: &by_namespace 'count by (alertname, namespace) (ALERTS{alertstate="firing"})'
    eval_time: 140m
    exp_samples: [{labels: '{alertname="GpuveilDenialsRising", namespace="web"}', value: 1}]
  alert_rule_test:
  - alertname: GpuveilDenialsRising
    eval_time: 140m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: web}
      exp_annotations:
        summary: gpuveil denies the pods of 3 workloads in the namespace web, at least twice as many as before.
        description: "The server's log names them, and so does: gpuveil plan -n web"
- name: four workloads are denied for hours, then five, and then twelve
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_denied_workloads{namespace="ml"}', values: 4x180 5x59 12x30}
  - {series: 'gpuveil_denials_total{namespace="ml"}', values: 0+20x280}
  promql_expr_test:
  - {expr: *firing, eval_time: 200m, exp_samples: []}
  - {expr: *firing, eval_time: 260m, exp_samples: [{labels: '{alertname="GpuveilDenialsRising"}', value: 1}]}
- name: the registration is replaced, and later deleted; a replica that has just started does not count
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_registered{pod="a"}', values: 1x9 0 1x4 0x9}
  - {series: 'gpuveil_registered{pod="b"}', values: 0x25}
  promql_expr_test:
  - {expr: *firing, eval_time: 10m, exp_samples: []}
  - {expr: *firing, eval_time: 18m, exp_samples: [{labels: '{alertname="GpuveilNotRegistered"}', value: 1}]}
- name: the cache of one replica stops
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_cache_age_seconds{kind="Node", pod="a"}', values: 30x40}
  - {series: 'gpuveil_cache_age_seconds{kind="Node", pod="b"}', values: 30x19 60+60x20}
  promql_expr_test:
  - {expr: *firing, eval_time: 24m, exp_samples: []}
  - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="GpuveilCacheStale"}', value: 1}]}
- name: one burst of log lines is dropped, and then all
  interval: 1m
  input_series:
  - *ready
  - {series: gpuveil_log_lines_dropped_total, values: 0x4 500x24 600+100x20}
  promql_expr_test:
  - {expr: *firing, eval_time: 16m, exp_samples: []}
  - {expr: *firing, eval_time: 45m, exp_samples: [{labels: '{alertname="GpuveilLogLinesDropped"}', value: 1}]}
- name: a possible leak, then a likely one, and then a pod that admission has missed
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_leaking_containers{namespace="web", certainty="possible"}', values: 40x90}
  - {series: 'gpuveil_leaking_containers{namespace="ml", certainty="likely"}', values: _x30 1x20 stale}
  - {series: 'gpuveil_pods_needing_restart{namespace="web"}', values: _x60 1x30}
  promql_expr_test:
  - {expr: *firing, eval_time: 29m, exp_samples: []}
  - {expr: *by_namespace, eval_time: 45m, exp_samples: [{labels: '{alertname="GpuveilLeak", namespace="ml"}', value: 1}]}
  - {expr: *by_namespace, eval_time: 75m, exp_samples: [{labels: '{alertname="GpuveilLeak", namespace="web"}', value: 1}]}
- name: a new node waits for its driver, and a taint stays unlisted
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_faults{fault="gpu-not-advertised"}', values: 1x15 0x60}
  - {series: 'gpuveil_faults{fault="unlisted-taint"}', values: 0x20 1x55}
  promql_expr_test:
  - {expr: *firing, eval_time: 15m, exp_samples: []}
  - {expr: *firing, eval_time: 60m, exp_samples: [{labels: '{alertname="GpuveilFault"}', value: 1}]}
- name: GPU pods stay in a namespace that does not enforce
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_unprotected_gpu_pods{namespace="ml"}', values: 2x90}
  promql_expr_test:
  - {expr: *firing, eval_time: 30m, exp_samples: []}
  - {expr: *by_namespace, eval_time: 70m, exp_samples: [{labels: '{alertname="GpuveilUnprotectedGpuPods", namespace="ml"}', value: 1}]}
- name: a monitor makes its first pass, restarts, and is then gone
  interval: 1m
  input_series:
  - *ready
  - {series: gpuveil_monitor_interval_seconds, values: 300x60 stale}
  - {series: gpuveil_monitor_last_pass_timestamp_seconds, values: 0x1 120+60x38 0x3 2700+60x15 stale}
  promql_expr_test:
  - {expr: 'max_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 70m, exp_samples: []}
  - {expr: *firing, eval_time: 90m, exp_samples: [{labels: '{alertname="GpuveilMonitorStale"}', value: 1}]}
- name: an hourly monitor makes one whole pass, and no more
  interval: 1m
  input_series:
  - *ready
  - {series: gpuveil_monitor_interval_seconds, values: 3600x200}
  - {series: gpuveil_monitor_last_pass_timestamp_seconds, values: 0x200}
  promql_expr_test:
  - {expr: *firing, eval_time: 2h, exp_samples: []}
  - {expr: *firing, eval_time: 140m, exp_samples: [{labels: '{alertname="GpuveilMonitorStale"}', value: 1}]}
