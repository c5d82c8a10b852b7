{{- define "nodegap.worker" -}}
command: [celery, -A, dashboard, worker, --queues, {{ .queue }}, --hostname, "{{ .queue }}@%h", --concurrency, "{{ .concurrency }}"]
livenessProbe:
  exec:
    command: [sh, -c, 'celery -A dashboard inspect ping --timeout 10 --destination "{{ .queue }}@$(hostname)"']
  initialDelaySeconds: 60
  periodSeconds: 60
  timeoutSeconds: 45
  failureThreshold: 5
{{- end -}}
{{- /* Each queue has its own pods, so that an alert never waits for a poll, nor a poll for an alert. */}}
{{- range $queue := list "polls" "alerts" }}
{{- $worker := get $.Values $queue }}
{{- $container := include "nodegap.worker" (dict "queue" $queue "concurrency" $worker.concurrency) | fromYaml }}
---
{{ include "nodegap.deployment" (dict "root" $ "component" $queue "replicas" $worker.replicas "container" $container) }}
{{- end }}
