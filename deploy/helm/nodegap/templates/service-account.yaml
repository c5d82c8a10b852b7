{{- if .Values.serviceAccount.create }}
{{- $annotations := deepCopy .Values.serviceAccount.annotations }}
{{- with .Values.serviceAccount.roleArn }}
{{- $_ := set $annotations "eks.amazonaws.com/role-arn" . }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "nodegap.serviceAccount" . }}
  labels: {{- include "nodegap.labels" . | nindent 4 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
{{- else if .Values.serviceAccount.roleArn }}
{{- fail "serviceAccount.roleArn needs serviceAccount.create. Annotate your own ServiceAccount instead." }}
{{- end }}
