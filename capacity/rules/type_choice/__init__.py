"""Rules on the order of instance types and subnets."""
