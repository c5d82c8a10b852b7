"""The model and the engine. Nothing here reaches the network or asks the clock."""
