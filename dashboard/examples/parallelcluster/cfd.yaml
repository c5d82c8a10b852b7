Region: us-east-1
Image:
  Os: alinux2023
HeadNode:
  InstanceType: m6i.xlarge
  Networking:
    SubnetId: subnet-0a1b2c3d4e5f60001
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: solve
      CapacityType: ONDEMAND
      AllocationStrategy: prioritized
      ComputeResources:
        - Name: c6i
          Instances:
            - InstanceType: c6i.8xlarge
          MaxCount: 10
      Networking:
        SubnetIds: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
    - Name: mesh
      CapacityType: SPOT
      AllocationStrategy: prioritized
      ComputeResources:
        - Name: small
          Instances:
            - InstanceType: c6i.4xlarge
          MaxCount: 20
      Networking:
        SubnetIds: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
