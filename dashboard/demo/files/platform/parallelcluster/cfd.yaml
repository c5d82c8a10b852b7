Region: us-east-1
Image:
  Os: alinux2023
HeadNode:
  InstanceType: m6i.xlarge
  Networking:
    SubnetId: SUBNET_1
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
        SubnetIds: [SUBNET_1, SUBNET_2]
    - Name: post
      CapacityType: ONDEMAND
      AllocationStrategy: lowest-price
      ComputeResources:
        - Name: r6i
          Instances:
            - InstanceType: r6i.4xlarge
          MaxCount: 4
      Networking:
        SubnetIds: [SUBNET_1, SUBNET_2]
        EnableSingleAvailabilityZone: true
    - Name: mesh
      CapacityType: SPOT
      AllocationStrategy: prioritized
      ComputeResources:
        - Name: small
          Instances:
            - InstanceType: c6i.4xlarge
          MaxCount: 20
      Networking:
        SubnetIds: [SUBNET_1, SUBNET_2]
