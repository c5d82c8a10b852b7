apiVersion: batch/v1
kind: Job
metadata:
  name: build-index
  namespace: genomics
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        eks.amazonaws.com/nodegroup: batch
      containers:
        - name: index
          image: registry.example.com/build-index
          resources:
            requests:
              cpu: "60"
              memory: 500Gi
