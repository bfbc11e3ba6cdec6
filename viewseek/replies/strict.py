"""The default reply rule. It reads what a reply commits to, and never guesses."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from viewseek.replies.menu import Menu
from viewseek.replies.phrases import (
    Unusable,
    first_sentence,
    read_letter,
    read_move,
    read_phrase,
    read_wording,
)
from viewseek.schemas.chat import Reading

_PHRASE_CHARS = 400
_STATEMENTS_READ = 50  # the last of each kind; a model that loops writes thousands
_LATEX_WRAPPER = re.compile(r"\\(?:text|textbf|textrm|mathrm|mathbf|mathit|bf)\s*\{([^{}]*)\}")
_DECORATION = re.compile(r"```\w*|[*`$\u200b\ufeff]|\\[()\[\]]|</?(?:b|strong|em|i|p)>|^[ \t]*[#>]+", re.M)
_SPECIAL_TOKEN = re.compile(r"<\|(?!(?:begin|end)_of_box)\w+\|>|</s>|<end_of_\w+>|<eos>")
_SUBJECT = r"(?:answer|choice|selection|action|decision|response|pick|move|option|letter)"
_I_WILL = r"i(?:'ll|'d|'m going to| am going to| will| would| should| must| need to| want to| have to|'d like to)?"

# Each match ends where the phrase to read begins, or holds it in the group `phrase`.
_STATEMENTS = {
    "boxed": re.compile(r"\\boxed\s*\{(?P<phrase>[^{}]{0,400})|<\|begin_of_box\|>"),
    "tagged": re.compile(r"<(?:final_?)?(?:answer|action|choice)>(?P<phrase>[^<]{0,400})", re.I),
    "json": re.compile(
        rf"[\"'](?:final[_ ]?|selected[_ ]?)?{_SUBJECT}[\"']\s*:\s*\[?[\"']?(?P<phrase>[^}}\n]{{0,400}}?)"
        r"(?:[\"']?\]?\s*(?:,\s*[\"']\w+[\"']\s*:|,?\s*\n|\}|$))",
        re.I,
    ),
    "labelled": re.compile(
        r"\b(?:answer|choice|selection|action|decision|response|conclusion|move"
        r"|option|respuesta|resposta|risposta|réponse|antwort|ответ|정답)"
        r"[ \t]*(?:[:=]|[-—]\s|\n)|(?:答案|选择|選択|回答|答え)\s*(?:是|为|は|:)+|(?<![不别])选(?=[A-Z])",
        re.I,
    ),
    "stated": re.compile(
        rf"\b(?:answer|(?:my|final|correct|best|right|next|likely) {_SUBJECT})"
        r"(?: (?:here|to (?:the|this|your) question))? (?:is|would be|should be|must be|will be|seems to be)\b"
        rf"|\b{_I_WILL} (?:\w+ly )?(?:choose|select|pick|answer|go (?:with|for)|say)\b"
        r"|\b(?:i'm|i am) (?:choosing|selecting|going with)\b|\bchange my answer to\b"
        r"|\b(?P<phrase>(?-i:[A-Z]))\)?(?: \([^()\n]{1,80}\))? is (?:the |my )?"
        r"(?:correct|right answer|answer|best (?:answer|choice|option)|final answer)\b",
        re.I,
    ),
}
_CONCLUSION = re.compile(
    r"\b(?:so|therefore|thus|hence|actually|it is|it's|(?:it )?(?:must|should) be|make that|i mean"
    r"|i conclude|wait|correction|on second thought|based on [^,.\n]{1,60}(?=,))\b[,:]?",
    re.I,
)
_INTENT = re.compile(
    rf"(?:^|[.!\n:;]|\b(?:{_I_WILL}|let me|let's|i'm|i am|i (?:choose|decide) to|please|so|therefore,))"
    r"\s*(?:now\s+)?(?=mov|go(?:ing)?\b|step|shift|switch|turn|rotate)",
    re.I,
)
_NOT_ASSERTED = re.compile(
    r"\b(?:if|whether|unless|suppose|assuming|otherwise|doubt|might (?:think|say)|could (?:think|say)|"
    r"(?:(?:can)?not|n't) (?:think|believe|say|sure|certain|mean)|(?:wrong|incorrect)\s*$)|n't (?:think|believe|say)",
    re.I,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|correction|on second thought|sorry|i mean|no,)", re.I)
_WITHDRAWAL = re.compile(
    r"\b(?:(?:wait|no|actually|sorry)[,.!]* (?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right)|"
    r"scratch that|i take (?:that|it) back)",
    re.I,
)
_LINE_LETTER = re.compile(r"(?:- )?(?:option |choice )?[(\[\"']?(?=[A-Za-z](?:[.):\]\"',;!]|\s+[-—(]|\s*$))", re.I)


@dataclass(frozen=True)
class _Found:
    position: int
    choice: str | Unusable
    rule: str


def read_strictly(final_text: str, menu: Menu) -> Reading:
    """Read the part of a reply that follows its reasoning."""
    text = _plain(final_text)
    if not text:
        return Reading(None, "empty")
    found = _last_statement(text, menu) or _letter_by_itself(text, menu) or _quoted_option(text, menu)
    afterthought = _SECOND_THOUGHT.search(text, found.position) if found else None
    if found is None or afterthought:
        start = afterthought.start() if afterthought else 0
        found = _conclusion(text, start, menu) or _move_in_words(text, start, menu) or found
    if found is None:
        return Reading(None, "no-choice")
    if isinstance(found.choice, Unusable):
        return Reading(None, "unusable")
    if _WITHDRAWAL.search(text, found.position):
        return Reading(None, "withdrawn")
    return Reading(found.choice, found.rule)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("\u2013", "—").replace("\r", "")
    text = _DECORATION.sub("", _LATEX_WRAPPER.sub(r"\1", _SPECIAL_TOKEN.sub("", text)))
    text = re.sub(r"(?<![A-Za-z_])_+|(?<!_)_+(?![A-Za-z_])", "", text.replace("<|end_of_box|>", "\n"))
    text = re.sub(r"(?i)\b(move|go|turn|final)[_-](?=left|right|answer\s*:)", r"\1 ", text)
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())


def _is_asserted(text: str, position: int) -> bool:
    sentence_so_far = re.split(r"[.!?\n;]|\b(?:but|so)\b", text[max(0, position - 200) : position])[-1]
    return not _NOT_ASSERTED.search(sentence_so_far)


def _statements(text: str, menu: Menu) -> Iterator[_Found]:
    for rule, pattern in _STATEMENTS.items():
        for match in deque(pattern.finditer(text), _STATEMENTS_READ):
            phrase = match.groupdict().get("phrase") or text[match.end() : match.end() + _PHRASE_CHARS]
            if rule in ("labelled", "stated") and not _is_asserted(text, match.start()):
                continue
            if rule == "labelled" and _lists_choices(phrase, menu):
                continue
            choice = read_phrase(phrase, menu)
            if choice is None and re.match(r"\W*(?:action|move)", match[0], re.I):
                choice = read_move(f"move {phrase.strip()}", menu)
            if choice is not None:
                yield _Found(match.start(), choice, rule)


def _last_statement(text: str, menu: Menu) -> _Found | None:
    """The last statement stands, since models correct themselves."""
    standing: _Found | None = None
    for found in sorted(_statements(text, menu), key=lambda found: found.position):
        is_unusable = found.choice is Unusable.PHRASE
        # A passing remark does not undo a statement, and having no answer yet is the reason for a move.
        if standing and is_unusable and (standing.choice in menu.moves or _is_remark(text, found, standing)):
            continue
        standing = found
    return standing


def _is_remark(text: str, found: _Found, standing: _Found) -> bool:
    return found.rule == "stated" and not _SECOND_THOUGHT.search(text, standing.position, found.position)


def _line_letter(line: str, menu: Menu) -> str | Unusable | None:
    opening = _LINE_LETTER.match(line)
    return read_letter(line[opening.end() :], menu) if opening else None


def _lists_choices(text: str, menu: Menu) -> bool:
    lines = text.strip().split("\n")[:2]
    letters = {_line_letter(line, menu) for line in lines if len(line) > 3}
    return len(letters - {None}) > 1


def _letter_by_itself(text: str, menu: Menu) -> _Found | None:
    """A letter that opens or closes the reply. A walk through several options chooses none of them."""
    lines = text.split("\n")
    letters = [_line_letter(line, menu) for line in lines]
    is_list = len(set(letters) - {None}) > 1
    bare = {letter for line, letter in zip(lines, letters, strict=True) if letter and len(line) <= 3}
    last_position = len(text) - len(lines[-1])
    if len(bare) > 1:
        corrected = letters[-1] if _SECOND_THOUGHT.search(text) else None
        return _Found(last_position, corrected or Unusable.PHRASE, "letter")
    if letters[-1] and (not is_list or len(lines[-1]) <= 3):
        return _Found(last_position, letters[-1], "letter")
    if letters[0] and (not is_list or len(lines[0]) <= 3):
        return _Found(0, letters[0], "letter")
    if is_list:
        return None
    explained = re.match(r"[A-Z] (?:because|since)\b", text)
    quoted = re.match(r"[A-Z] ", text) and menu.letters_worded(first_sentence(text[2:])) == [text[0]]
    if (explained or quoted) and (letter := read_letter(text, menu)):
        return _Found(0, letter, "letter")
    closing = re.search(r"(?:[.!] \(?([A-Z])\)?\.?)$", text[-8:])
    if closing and (letter := read_letter(closing[1], menu)):
        return _Found(len(text) - 1, letter, "letter")
    return None


def _quoted_option(text: str, menu: Menu) -> _Found | None:
    letter = read_wording(text[:_PHRASE_CHARS], menu)
    if letter is None:
        return None
    # "No. I need another view." quotes an option and then shows that it was no answer.
    if letter in menu.answers and _move_in_words(text, 1, menu):
        return _Found(0, Unusable.PHRASE, "option-text")
    return _Found(0, letter, "option-text")


def _conclusion(text: str, start: int, menu: Menu) -> _Found | None:
    """A last sentence such as "..., so C." or "It is the lamp (B)."."""
    tail_start = max(start, len(text) - _PHRASE_CHARS)
    for match in reversed(list(_CONCLUSION.finditer(text, tail_start))):
        phrase = text[match.end() :].strip()
        named = re.fullmatch(r"(?:option )?\(?([A-Z])\)?(?:[.:]? (.+?))?[.!]?", phrase)
        if named and (not named[2] or named[1] in menu.letters_worded(named[2])):
            letters = [named[1]] if named[1] in menu.text_by_letter else []
        else:
            letters = [letter for letter in menu.letters_worded(phrase) if not phrase.endswith("?")]
        if len(letters) == 1 and _is_asserted(text, match.start()):
            return _Found(match.start(), letters[0], "conclusion")
    tagged = re.search(r"\((?:option )?([A-Z])\)[.!]?$", text[-16:])
    if tagged and not start and len(re.findall(r"\((?:option )?[A-Z]\)", text)) == 1:
        sentence = re.split(r"[.!?\n] ?", text.rstrip(".!"))[-1]
        is_plain = not re.search(r"\b(?:not|or|camera|view|maybe|perhaps)\b|n't", sentence, re.I)
        words = menu.text_by_letter.get(tagged[1], "").casefold()
        if words and words in sentence.casefold() and is_plain and _is_asserted(text, len(text) - 2):
            return _Found(len(text) - 1, tagged[1], "conclusion")
    return None


def _move_in_words(text: str, start: int, menu: Menu) -> _Found | None:
    moves = [
        _Found(match.start(), letter, "move-words")
        for match in _INTENT.finditer(text, start)
        if (letter := read_move(text[match.end() : match.end() + _PHRASE_CHARS], menu))
        and _is_asserted(text, match.end())
    ]
    return moves[-1] if len({move.choice for move in moves}) == 1 else None
