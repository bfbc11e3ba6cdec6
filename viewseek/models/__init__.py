"""Naming, calling and running models."""
