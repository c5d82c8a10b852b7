"""Rules on the launchers that AWS runs: HyperPod, Batch, PCS and fleets."""
