"""The model of a Ray cluster."""
