"""Ray clusters, and whether an all-or-nothing request can be placed on them."""
