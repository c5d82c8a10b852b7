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
          InstanceType: hpc6a.48xlarge
          MinCount: 0
          MaxCount: 4
          Efa: {Enabled: true}
