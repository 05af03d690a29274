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
- name: steady denials, and then five times as many
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_reviews_total{outcome="denied"}', values: 0+2x180 370+10x30}
  - {series: 'gpuveil_reviews_total{outcome="changed"}', values: 0+2x150 400+100x60}
  promql_expr_test:
  - {expr: *firing, eval_time: 3h, exp_samples: []}
  - {expr: *firing, eval_time: 205m, exp_samples: [{labels: '{alertname="GpuveilDenialsRising"}', value: 1}]}
- name: a few denials after none, and then many
  interval: 1m
  input_series:
  - *ready
  - {series: 'gpuveil_reviews_total{outcome="denied"}', values: 0x120 5x119 10+5x30}
  promql_expr_test:
  - {expr: *firing, eval_time: 130m, exp_samples: []}
  - {expr: *firing, eval_time: 260m, exp_samples: [{labels: '{alertname="GpuveilDenialsRising"}', value: 1}]}
