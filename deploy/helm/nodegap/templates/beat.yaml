{{- /* No probe: beat is its container's only process. Two at once, as in an upgrade, do no harm. */}}
{{- $container := dict "command" (list "celery" "-A" "dashboard" "beat") -}}
{{ include "nodegap.deployment" (dict "root" . "component" "beat" "replicas" 1 "container" $container) }}
