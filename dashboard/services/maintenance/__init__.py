"""Backups, retention and the process's own health."""
