"""Documents in, a `Snapshot` out."""
