provider "aws" {
  region = "us-east-1"
}

locals {
  simulation_types = var.simulation_types
}

resource "aws_eks_node_group" "simulation" {
  cluster_name    = "prod"
  node_group_name = "simulation"
  node_role_arn   = aws_iam_role.node.arn
  subnet_ids      = ["subnet-0a1b2c3d4e5f60001", "subnet-0a1b2c3d4e5f60002"]
  instance_types  = local.simulation_types

  scaling_config {
    min_size     = 0
    desired_size = 4
    max_size     = 12
  }
}
