"""Rules on placement groups, reservations, supply and the choice of type."""
