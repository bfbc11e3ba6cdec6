"""Scores and their presentation, as functions of a run's rows."""
