"""Typed records, settings and Arrow tables."""
