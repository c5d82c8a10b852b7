cluster_name: sweep
max_workers: 12
provider:
  type: aws
  region: us-east-1
head_node_type: head
available_node_types:
  head:
    node_config: {InstanceType: m6i.xlarge}
    resources: {CPU: 0}
  trial:
    node_config: {InstanceType: m5.2xlarge}
    max_workers: 12
