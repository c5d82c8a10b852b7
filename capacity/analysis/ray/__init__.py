"""Whether an all-or-nothing request can be placed on a Ray cluster."""
