cluster_name: lab
max_workers: 2
provider: {type: aws, region: us-east-1}
head_node_type: head
available_node_types:
  head:
    node_config: {InstanceType: m5.large}
  worker:
    min_workers: 2
    node_config:
      InstanceType: m5.large
      IamInstanceProfile: {Arn: "arn:aws:iam::111122223333:instance-profile/ray-worker-v1"}
