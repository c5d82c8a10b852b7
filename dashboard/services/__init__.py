"""What the product does. Views, tasks and commands call these, and nothing else writes."""
