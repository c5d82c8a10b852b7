"""The only network I/O of the library: read-only calls to AWS, Kubernetes and Ray."""
