"""Reading the short phrase that stands where a choice is expected."""

import re
from enum import Enum

from viewseek.replies.menu import Menu


class Unusable(Enum):
    """The phrase speaks of choices without making one: it hedges, contradicts itself or is not on offer."""

    PHRASE = "unusable"


_FILLER = re.compile(
    r"(?:[\s:=>(\[{\"'“‘-]|(?:option|choice|letter|answer|the (?:option|letter)|clearly|definitely|"
    r"certainly|obviously|most likely|likely|probably|therefore|thus|actually|indeed|still|simply|then|"
    r"it is|it's|is|to|but|rather|i think|i believe)\b,?)*",
    re.I,
)
_LETTER = re.compile(r"([A-Za-z])(?![A-Za-z0-9]|['’.-][A-Za-z])([)\]}\"'”’]*)")
_REJECTED_FIRST = re.compile(r"(?:not|neither)\s+(?:option\s+)?\(?[A-Z]\b\)?(?:\s+n?or\s+[A-Z]\b)*[\s,;.—-]*", re.I)
_ALTERNATIVE = re.compile(r"\s*(?:,?\s*\(?(?:or|and/or|and)\b(?:\s+(?:maybe|possibly|perhaps))?|[/,&|])", re.I)
_PREDICATE = re.compile(r"\s+(?:is|are|was|would|does|doesn't|isn't|cannot|can't|seems|looks)\b")
_DENIAL = re.compile(
    r"\s*(?:[:—-]\s*|is\s+)(?:wrong|incorrect|not (?:correct|right|it|the answer))\b|\s+is not\b"
    r"|(?:\. [A-Z]){2}\b|\s+(?:isn't|cannot|can't)\b",
    re.I,
)
# After "A", these show that it is a letter and not an article.
_CONNECTIVE = re.compile(r"\s+(?:because|since|as|is|or|and|given|based|which|with|for|but|here|seems|fits)\b")
_SENTENCE_END = re.compile(r"[.!;。](?:\s|$)|\n")
_CLAUSE_END = re.compile(r"[,:(—]|\s-\s|\s(?:because|since)\b")
_DOUBT = re.compile(
    r"\b(?:can ?not|can't|unable|unsure|not sure|unclear|don't know|do not know|unknown|undetermined|"
    r"none of|hard to|difficult to|impossible to|need (?:to|an?|another|more)|or)\b",
    re.I,
)
_DIRECTION = re.compile(r"\b(?:(left)|(right)|((?:counter|anti)[- ]?clockwise)|(clockwise))\b", re.I)
_MOVE_VERB = r"(?:mov(?:e|ing)|go(?:ing)?|step|shift|switch|turn|rotate)"
_MOVE_PHRASE = re.compile(
    rf"{_MOVE_VERB}(?:\s+(?:to|towards?|the|my|one|an?|adjacent|next|camera|view|viewpoint|step|on))*"
    r"\s*\(?(?:left|right|(?:counter|anti)?[- ]?clockwise)\b",
    re.I,
)


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def read_phrase(phrase: str, menu: Menu) -> str | Unusable | None:
    """The choice that `phrase` opens with: a letter, an option's words or a move in words."""
    opening = _skip_filler(phrase)
    if rejected := _REJECTED_FIRST.match(opening):
        return read_letter(_skip_filler(opening[rejected.end() :]), menu) or Unusable.PHRASE
    if re.match(r"(?:either|both)\s+(?:option\s+)?\(?[A-Z]\b", opening, re.I):
        return Unusable.PHRASE
    if re.match(r"[aA] \w", opening) and (worded := read_wording(opening, menu)):
        return worded
    found = (
        read_letter(opening, menu)
        or read_wording(phrase.lstrip(), menu)
        or read_wording(opening, menu)
        or read_move(opening, menu)
    )
    return found or (Unusable.PHRASE if _DOUBT.search(first_sentence(opening)[:24]) else None)


def read_letter(text: str, menu: Menu) -> str | Unusable | None:
    found = _lone_letter(text, menu)
    if found is None:
        return None
    letter, rest = found
    if letter not in menu.text_by_letter or rest.startswith("?") or _DENIAL.match(rest):
        return Unusable.PHRASE
    quote = first_sentence(rest.lstrip(" .:)-—,("))
    quoted = menu.letters_worded(quote)
    if quoted and letter not in quoted:
        return Unusable.PHRASE
    # An alternative may follow the letter at once, or after the option's own words.
    for tail in (rest, re.sub(r"^\s*\([^)]*\)|^[.:]?\s+[^.\n]{1,60}?(?=,?\sor\s)", "", rest)):
        if joint := _ALTERNATIVE.match(tail):
            other = _lone_letter(_skip_filler(tail[joint.end() :]), menu)
            is_offered = other is not None and other[0] != letter and other[0] in menu.text_by_letter
            if other and is_offered and ("or" in joint[0] or not _PREDICATE.match(other[1])):
                return Unusable.PHRASE
    return letter


def read_wording(text: str, menu: Menu) -> str | None:
    """The option that `text`, its first sentence or its first clause quotes."""
    sentence = first_sentence(text)
    if sentence.rstrip().endswith("?"):
        return None
    for quote in (text, sentence):
        if len(letters := menu.letters_worded(quote)) == 1:
            return letters[0]
    clause, *others = _CLAUSE_END.split(sentence)
    lists_options = any(menu.letters_worded(re.sub(r"^\s*and\b", "", other)) for other in others)
    if lists_options or _DOUBT.search(sentence[len(clause) :]):
        return None
    letters = menu.letters_worded(clause)
    return letters[0] if len(letters) == 1 else None


def read_move(text: str, menu: Menu) -> str | None:
    """The move that `text` opens with, unless its sentence names both directions."""
    if not _MOVE_PHRASE.match(text):
        return None
    sentence = first_sentence(text)
    order = re.split(r"\b(?:to see|to check|to get|because|since|so that)\b", sentence, maxsplit=1)[0]
    directions = {"left" if found[1] or found[4] else "right" for found in _DIRECTION.finditer(order)}
    if len(directions) != 1 or "?" in sentence or _PREDICATE.search(order):
        return None
    return menu.move_by_direction.get(directions.pop())


def _skip_filler(text: str) -> str:
    filler = _FILLER.match(text)
    return text[filler.end() :] if filler else text


def _lone_letter(text: str, menu: Menu) -> tuple[str, str] | None:
    """The letter that opens `text` and what follows it, unless it is an ordinary word there."""
    found = _LETTER.match(text)
    if not found:
        return None
    letter, rest = found[1], text[found.end() :]
    runs_on = not found[2] and re.match(r"[ \t]+[\w\"']", rest)
    if runs_on and (letter.islower() or letter in "AI"):
        is_quoted = letter.upper() in menu.letters_worded(first_sentence(rest))
        if letter == "I" or not (_CONNECTIVE.match(rest) or (letter == "A" and is_quoted)):
            return None
    return letter.upper(), rest
