"""What a node offers to pods, and whether a pod fits."""
