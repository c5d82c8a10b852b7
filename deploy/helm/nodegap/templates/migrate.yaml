{{- $command := list "nodegap" "manage" "migrate" "--noinput" }}
{{- with .Values.sources }}
{{- $script := `nodegap manage migrate --noinput && printf %s "$1" | nodegap source add --file /dev/stdin` }}
{{- $command = list "sh" "-c" $script "sh" (toJson .) }}
{{- end }}
{{- /* The chart's own ServiceAccount does not exist before the first install, and AWS is not called. */}}
{{- $account := ternary "default" (include "nodegap.serviceAccount" .) .Values.serviceAccount.create }}
{{- $spec := dict "restartPolicy" "Never" "serviceAccountName" $account -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "nodegap.name" . }}-migrate
  labels: {{- include "nodegap.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "nodegap.pod" (dict "root" . "component" "migrate" "container" (dict "command" $command) "spec" $spec) | nindent 4 }}
