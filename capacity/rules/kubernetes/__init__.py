"""Rules on pods, queues and nodes."""
