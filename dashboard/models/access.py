"""Tokens and the record of changes."""

__all__: list[str] = []
