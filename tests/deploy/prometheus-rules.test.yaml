# For `promtool test rules`.
rule_files: [../../deploy/helm/nodegap/files/prometheus-rules.yaml]
tests:
  - name: a healthy installation with a short queue is quiet
    interval: 1m
    input_series:
      - {series: 'nodegap_incidents_open{job="n"}', values: 2x60}
      - {series: 'nodegap_poll_age_seconds{job="n", source="a", account="1", region="r"}', values: 55x60}
      - {series: 'nodegap_coverage_complete{job="n", source="a", account="1", region="r"}', values: 1x20 0x5 1x35}
      - {series: 'nodegap_outbox_depth{job="n"}', values: 0x20 3x5 0x35}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: a stalled poller fires one alert, however many sources and web pods there are
    interval: 1m
    input_series:
      - {series: 'nodegap_incidents_open{job="n"}', values: 0x60}
      - {series: 'nodegap_poll_age_seconds{job="n", instance="1", source="a", account="1", region="r"}', values: 0+60x60}
      - {series: 'nodegap_poll_age_seconds{job="n", instance="2", source="a", account="1", region="r"}', values: 0+60x60}
      - {series: 'nodegap_poll_age_seconds{job="n", instance="1", source="b", account="2", region="r"}', values: 50+60x60}
      - {series: 'nodegap_coverage_complete{job="n", source="a", account="1", region="r"}', values: 1x5 0x55}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 15m, exp_samples: []}
      - expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 1h
        exp_samples: [{labels: '{alertname="NodegapPollerStalled"}', value: 1}]
    alert_rule_test:
      - alertname: NodegapPollerStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: n, severity: critical}
            exp_annotations:
              summary: nodegap has read no account for over 10 minutes.
              description: Shortfalls go unnoticed. Check beat, the polls worker, Redis and the AWS credentials.

  - name: an account that was never read is named, and is no stalled poller
    interval: 1m
    input_series:
      - {series: 'nodegap_incidents_open{job="n"}', values: 0x60}
      - {series: 'nodegap_poll_age_seconds{job="n", source="a", account="1", region="r"}', values: 30x60}
      - {series: 'nodegap_poll_age_seconds{job="n", source="b", account="2", region="r"}', values: Inf+0x60}
      - {series: 'nodegap_coverage_complete{job="n", source="a", account="1", region="r"}', values: 0x60}
      - {series: 'nodegap_coverage_complete{job="n", source="b", account="2", region="r"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="NodegapCoverageIncomplete", source="a"}', value: 1}
          - {labels: '{alertname="NodegapSourceUnreadable", source="b"}', value: 1}

  - name: a stuck outbox, and then no metrics at all
    interval: 1m
    input_series:
      - {series: 'nodegap_incidents_open{job="n"}', values: 1x20 stale}
      - {series: 'nodegap_outbox_depth{job="n"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="NodegapAlertsNotDelivered"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="NodegapMetricsMissing"}', value: 1}]
