"""The OpenAI-compatible HTTP front of `viewseek serve`."""
