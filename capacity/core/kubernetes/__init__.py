"""The model of a Kubernetes cluster."""
