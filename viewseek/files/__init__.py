"""Reading users' files as they really write them. Each error names the file."""
