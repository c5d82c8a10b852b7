"""Kubernetes objects, what a node offers pods, and whether a pod fits."""
