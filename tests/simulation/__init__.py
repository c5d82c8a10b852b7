"""A seeded account that runs for days, polled and alerted on by the real code."""
