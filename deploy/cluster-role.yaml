# All that nodegap reads from a cluster. It only lists, and never asks for Secrets.
# On EKS, put the role that polls into the group:
#   aws eks create-access-entry --cluster-name CLUSTER --principal-arn ROLE_ARN --kubernetes-groups nodegap
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodegap
rules:
  - apiGroups: [""]
    resources: [nodes, pods, events]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aws-auth, cluster-autoscaler-status]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  # Keep these even without Kueue, Karpenter or Auto Mode: a refusal does not show their absence.
  - apiGroups: [kueue.x-k8s.io]
    resources: [resourceflavors, clusterqueues, localqueues, workloads]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodegap
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nodegap
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: nodegap
