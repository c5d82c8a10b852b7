apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: study
  region: us-east-1
managedNodeGroups:
  - name: batch
    instanceType: r7i.16xlarge
    minSize: 1
    maxSize: 2
