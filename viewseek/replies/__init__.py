"""Reading what a model's reply chooses."""
