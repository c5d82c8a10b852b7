# Alerts for when nodegap itself stops watching. Load this file with `rule_files`, or enable the
# chart's prometheusRule. Raise each 600 if NODEGAP_POLL_SECONDS is above 200.
# Every web process reports the same values, so each rule leaves out the instance.
groups:
  - name: nodegap
    rules:
      - alert: NodegapMetricsMissing
        expr: absent(nodegap_incidents_open)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets no metrics from nodegap.
          description: Check the web process, the database, and the token that Prometheus sends.

      - alert: NodegapPollerStalled
        expr: min by (job) (nodegap_poll_age_seconds) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: nodegap has read no account for over 10 minutes.
          description: Shortfalls go unnoticed. Check beat, the polls worker, Redis and the AWS credentials.

      - alert: NodegapSourceUnreadable
        expr: |
          min by (job, source, account, region) (nodegap_poll_age_seconds) > 600
          and on (job) min by (job) (nodegap_poll_age_seconds) <= 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: nodegap has not read {{ $labels.source }} in {{ $labels.region }} for over 10 minutes.
          description: Other sources are being read. The coverage page gives the reason.

      - alert: NodegapCoverageIncomplete
        expr: |
          max by (job, source, account, region) (nodegap_coverage_complete) == 0
          and min by (job, source, account, region) (nodegap_poll_age_seconds) <= 600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: nodegap reads only part of {{ $labels.source }} in {{ $labels.region }}.
          description: Some causes cannot be checked. The coverage page names the failing call.

      - alert: NodegapAlertsNotDelivered
        expr: max by (job) (nodegap_outbox_depth) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: nodegap's outbox has not been empty for 15 minutes.
          description: Check the alerts worker, and each channel's last error in the dashboard.
