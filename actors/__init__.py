"""Ray actors, and the driver code that starts them."""
