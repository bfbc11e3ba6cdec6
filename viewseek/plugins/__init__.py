"""Users' own arms, benchmarks and metrics."""
