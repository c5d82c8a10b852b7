"""Transports: they carry one message to one place, and know nothing of the database."""
