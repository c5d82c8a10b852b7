"""Rules on Capacity Reservations and Capacity Blocks."""
