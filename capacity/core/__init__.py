"""The model: documents, snapshots, pools, resources and findings."""
