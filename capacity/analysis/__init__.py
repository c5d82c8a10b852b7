"""Pure logic on the model. The time is always an argument."""
