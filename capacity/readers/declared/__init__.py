"""What eksctl, Terraform and CloudFormation files have in common.

Each reader evaluates its own language to `values`. The three spell AWS's settings alike but for
case and underscores, so one set of builders turns those values into pools.
"""
