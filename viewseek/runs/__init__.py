"""Scheduling, hosting and storing a job's episodes."""
