{{/* Short enough for the longest suffix, "-migrate", within Kubernetes's 63 characters. */}}
{{- define "nodegap.name" -}}
{{- $name := ternary .Release.Name (printf "%s-nodegap" .Release.Name) (contains "nodegap" .Release.Name) -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "nodegap.selector" -}}
app.kubernetes.io/name: nodegap
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "nodegap.labels" -}}
{{ include "nodegap.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "nodegap.host" -}}
{{- (urlParse .Values.baseUrl).hostname -}}
{{- end -}}

{{- define "nodegap.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "nodegap.name" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "nodegap.env" -}}
{{- $derived := dict "NODEGAP_BASE_URL" .Values.baseUrl "NODEGAP_ALLOWED_HOSTS" (include "nodegap.host" .) }}
{{- range $name, $value := mergeOverwrite $derived .Values.settings }}
- name: {{ $name | quote }}
  {{- /* Helm reads numbers as floats, and would print a large one as 1e+06. */}}
  value: {{ kindIs "float64" $value | ternary (int64 $value) $value | quote }}
{{- end }}
{{- range $name, $secret := .Values.requiredSecrets }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef:
      name: {{ $secret.name | default $.Values.existingSecret | quote }}
      key: {{ $secret.key | quote }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* A pod template. Takes root, component, container (its own fields) and spec (the pod's own). */}}
{{- define "nodegap.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels:
    {{- include "nodegap.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
    {{- with $values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    {{- /* EKS gives a pod its role when the pod is created, so a new role needs new pods. */}}
    checksum/service-account: {{ toJson $values.serviceAccount | sha256sum | quote }}
    {{- with $values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- toYaml .spec | nindent 2 }}
  automountServiceAccountToken: false # IRSA and Pod Identity mount their own tokens
  enableServiceLinks: false # a Service named nodegap would set NODEGAP_ variables
  securityContext: {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $values $field }}
  {{ $field }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - name: {{ .component }}
      image: "{{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      {{- toYaml .container | nindent 6 }}
      envFrom:
        - secretRef:
            name: {{ $values.existingSecret | quote }}
      env: {{- include "nodegap.env" .root | trim | nindent 8 }}
      resources: {{- toYaml (get $values .component).resources | nindent 8 }}
      securityContext: {{- toYaml $values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: data, mountPath: /data}
        - {name: home, mountPath: /home/nodegap}
        {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    - {name: data, emptyDir: {}}
    - {name: home, emptyDir: {}}
    {{- with $values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end -}}

{{/* Takes root, component, replicas and container. */}}
{{- define "nodegap.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "nodegap.name" .root }}-{{ .component }}
  labels:
    {{- include "nodegap.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels:
      {{- include "nodegap.selector" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
  template:
    {{- $spec := dict "serviceAccountName" (include "nodegap.serviceAccount" .root) }}
    {{- include "nodegap.pod" (dict "root" .root "component" .component "container" .container "spec" $spec) | nindent 4 }}
{{- end -}}
