"""Reading a stated confidence."""

import re

_STATEMENT = re.compile(
    r"[,;(]? ?confidence(?: level| score)?[\s*\"':=]{0,6}(?:(?:is|of) )?"
    r"(\d{1,3}(?:\.\d{1,6})?)(?!\d) ?(%|/ ?\d{1,3})?\)?"
    r"|[,;(]? ?(?<![\d.])(\d{1,3}(?:\.\d{1,6})?) ?(%)(?: confiden(?:t|ce)| sure)\)?",
    re.I,
)


def split_confidence(text: str) -> tuple[str, float | None]:
    """Return the text without its statements of confidence, and the last of them as a fraction."""
    *_, last = None, *_STATEMENT.finditer(text)
    if last is None:
        return text, None
    number, unit = last[1] or last[3], last[2] or last[4] or ""
    is_fraction = not unit and "." in number and float(number) <= 1
    whole = 1 if is_fraction else int(unit[1:]) if unit.startswith("/") else 100
    return _STATEMENT.sub("", text), float(number) / whole if 0 <= float(number) <= whole and whole else None
