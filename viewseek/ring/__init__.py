"""Ring exploration: SATE-Bench's data, episodes and metrics."""
