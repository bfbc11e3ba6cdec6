"""The transformers engine. Importing any module here loads torch."""
