{{- define "nodegap.web" -}}
command: [gunicorn, dashboard.wsgi, --bind, "0.0.0.0:8000", --workers, "2", --threads, "4"]
ports:
  - {name: http, containerPort: 8000}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 36
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 20
  timeoutSeconds: 10
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 15
  timeoutSeconds: 12
{{- end -}}
{{- $container := include "nodegap.web" . | fromYaml -}}
{{ include "nodegap.deployment" (dict "root" . "component" "web" "replicas" .Values.web.replicas "container" $container) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "nodegap.name" . }}
  labels: {{- include "nodegap.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
  selector:
    {{- include "nodegap.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
