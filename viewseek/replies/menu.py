"""The choices that a turn offers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS_BY_WORD = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_TOKEN = re.compile(r"(?<!\w)-?\d+(?:[.,]\d+)*|\w+|[<>=+%]")
# An option's opening words name it when there are this many of them and no other option shares them.
_MIN_PREFIX_WORDS = 6


def _words(text: str) -> tuple[str, ...]:
    words = [_DIGITS_BY_WORD.get(word, word) for word in _TOKEN.findall(text.casefold())]
    return tuple(words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words)


@dataclass(frozen=True)
class Menu:
    answers: Mapping[str, str]
    moves: Mapping[str, str] = field(default_factory=dict)
    move_by_direction: Mapping[str, str] = field(default_factory=dict)  # "left" or "right" to its letter

    @cached_property
    def text_by_letter(self) -> dict[str, str]:
        return {**self.answers, **self.moves}

    @cached_property
    def _words_by_letter(self) -> dict[str, tuple[str, ...]]:
        return {letter: _words(text) for letter, text in self.text_by_letter.items()}

    def letters_worded(self, text: str) -> list[str]:
        """The choices that `text` quotes, ignoring case, punctuation and a leading article."""
        words = _words(text)
        if not words:
            return []
        exact = [letter for letter, own in self._words_by_letter.items() if own == words]
        if exact or len(words) < _MIN_PREFIX_WORDS:
            return exact
        return [letter for letter, own in self._words_by_letter.items() if own[: len(words)] == words]
