"""Seeded rooms, and questions whose evidence is known exactly."""
