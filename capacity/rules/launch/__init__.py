"""Rules on launch settings, and on groups that stop launching."""
