"""Rules on placement groups."""
