"""The resource types that we read: CloudFormation's name for each, and Terraform's."""

BY_CLOUDFORMATION_TYPE = {
    "AWS::AutoScaling::AutoScalingGroup": "aws_autoscaling_group",
    "AWS::AutoScaling::LaunchConfiguration": "aws_launch_configuration",
    "AWS::EC2::CapacityReservation": "aws_ec2_capacity_reservation",
    "AWS::EC2::LaunchTemplate": "aws_launch_template",
    "AWS::EC2::PlacementGroup": "aws_placement_group",
    "AWS::EC2::Subnet": "aws_subnet",
    "AWS::ECR::PullThroughCacheRule": "aws_ecr_pull_through_cache_rule",
    "AWS::ECR::Repository": "aws_ecr_repository",
    "AWS::EKS::Cluster": "aws_eks_cluster",
    "AWS::EKS::Nodegroup": "aws_eks_node_group",
    "AWS::ElasticLoadBalancingV2::LoadBalancer": "aws_lb",
    "AWS::ElasticLoadBalancingV2::TargetGroup": "aws_lb_target_group",
    "AWS::IAM::Role": "aws_iam_role",
    "AWS::S3::Bucket": "aws_s3_bucket",
}
KINDS = frozenset({*BY_CLOUDFORMATION_TYPE.values(), "aws_ec2_capacity_block_reservation"})
