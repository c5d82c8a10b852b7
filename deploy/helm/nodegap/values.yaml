# docs/deployment.md says how to install this chart.

image:
  repository: nodegap # build the Dockerfile, and push it to your own registry
  tag: "" # the chart's appVersion unless set
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

# Where people open the dashboard. The default suits `kubectl port-forward`.
baseUrl: http://localhost:8000

# A Secret that you make. Each of its keys becomes a setting, such as NODEGAP_SLACK_WEBHOOK_URL.
existingSecret: nodegap
# No pod starts without these three. Give a name to take one from another Secret.
requiredSecrets:
  DATABASE_URL: {name: "", key: DATABASE_URL}
  REDIS_URL: {name: "", key: REDIS_URL}
  NODEGAP_SECRET_KEY: {name: "", key: NODEGAP_SECRET_KEY}

# Settings that are no secret, such as NODEGAP_POLL_SECONDS: 120. See docs/settings.md.
settings: {}

# Entries of a sources file, applied at each install and upgrade.
sources: []

serviceAccount:
  create: true
  name: "" # the release's full name unless set; a Pod Identity association names it
  roleArn: "" # for IRSA; leave it empty for Pod Identity
  annotations: {}

web:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 512Mi}
polls:
  replicas: 1
  concurrency: 8 # accounts and regions that one pod reads at once
  resources:
    requests: {cpu: 250m, memory: 1Gi}
alerts:
  replicas: 1
  concurrency: 3
  resources:
    requests: {cpu: 50m, memory: 512Mi}
beat:
  resources:
    requests: {cpu: 10m, memory: 192Mi}
migrate:
  resources:
    requests: {cpu: 100m, memory: 256Mi}

service:
  type: ClusterIP
  port: 8000
  annotations: {}

# Serves the host of baseUrl.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: "" # leave it empty where the load balancer holds the certificate

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 60s
  tokenSecret: {name: nodegap-metrics, key: token} # from `nodegap token add prometheus`
prometheusRule:
  enabled: false
  labels: {}

# The rest applies to every pod.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraEnv: []
extraVolumes: [] # for a kubeconfig, an AWS config file or a database's CA bundle
extraVolumeMounts: []
