"""Errors that reach the user as a message, never as a traceback."""


class InputError(Exception):
    """Bad input or usage. Running the same command again cannot help (exit 2)."""


class RunStoppedError(Exception):
    """The system could not go on. What was done is stored, and the same command resumes (exit 3)."""
