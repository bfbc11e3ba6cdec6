"""Errors that reach the user as a message, never as a traceback."""

import re


class InputError(Exception):
    """Bad input or usage. Running the same command again cannot help (exit 2)."""


class RunStoppedError(Exception):
    """The system could not go on. What was done is stored, and the same command resumes (exit 3)."""


def last_line(error: object) -> str:
    """The cause, out of the traceback that Ray makes a remote error's message."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    named = [line for line in lines if re.match(r"[\w.]*(?:Error|Exception)\b.*: ", line)]
    return (named or lines or [type(error).__name__])[-1][:500]
