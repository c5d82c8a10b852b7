"""The things that launch instances."""
