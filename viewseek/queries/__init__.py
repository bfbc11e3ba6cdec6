"""Readers for the 3D benchmarks' annotation files."""
