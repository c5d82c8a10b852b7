Region: us-east-1
Image: {Os: alinux2023}
HeadNode:
  InstanceType: c5.large
  Networking: {SubnetId: subnet-a}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: main
      Networking:
        SubnetIds: [subnet-a]
      ComputeResources:
        - Name: nodes
          InstanceType: p3.2xlarge
          MinCount: 0
          MaxCount: 4
