"""Colour, depth and instance ids of a scene from any camera."""
