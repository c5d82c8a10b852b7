apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: high-memory
spec:
  nodeLabels:
    eks.amazonaws.com/nodegroup: batch
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: genomics
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: high-memory
          resources:
            - {name: cpu, nominalQuota: 120}
            - {name: memory, nominalQuota: 1000Gi}
