"""Reservations: their use, their ledger, their readiness and their rates."""
