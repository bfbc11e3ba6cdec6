"""Intervals and tests that treat a scene, not a question, as the unit that was sampled."""
