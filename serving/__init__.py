"""Ray Serve deployments and their clients."""
