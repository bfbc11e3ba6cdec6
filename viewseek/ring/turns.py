"""One turn of a ring episode: what is offered, and how the reply is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from viewseek.replies.confidence import split_confidence
from viewseek.replies.menu import Menu
from viewseek.replies.reader import read_reply
from viewseek.schemas.chat import ImageRef, Message, OneOf, Reading, Reply
from viewseek.schemas.ring import RingQuestion, RingRules


@dataclass(frozen=True)
class Turn:
    question: RingQuestion
    rules: RingRules
    menu: Menu
    messages: tuple[Message, ...]
    step: str = "choose"

    @property
    def images(self) -> list[ImageRef]:
        return [part for message in self.messages for part in message.parts if isinstance(part, ImageRef)]

    def compose(self) -> tuple[tuple[Message, ...], OneOf | None]:
        if not self.rules.is_constrained or self.step in ("judge", "ask"):
            return self.messages, None
        forms = [f", confidence {own}%" for own in range(0, 101, 10)] if self.rules.asks_confidence else [""]
        return self.messages, OneOf(tuple(letter + form for letter in self.menu.text_by_letter for form in forms))

    def read(self, reply: Reply) -> Reading:
        if self.step == "ask":
            return Reading(None, "free-text")
        if self.step == "judge":
            # Letters only: the judge's "NONE" must not be taken for an option that reads "None".
            return Reading(read_reply(reply, Menu(dict.fromkeys(self.menu.text_by_letter, ""))).choice, "judge")
        if self.rules.asks_confidence:
            reply = replace(reply, text=split_confidence(reply.text)[0])
        return read_reply(reply, self.menu, self.rules.reply_rule)


def opening(system_text: str) -> list[Message]:
    return [Message("system", (system_text,))] if system_text else []


def without_images(history: Sequence[Message]) -> list[Message]:
    return [Message(own.role, tuple(part for part in own.parts if isinstance(part, str))) for own in history]


def how_to_reply(rules: RingRules) -> str:
    prompts = rules.prompts
    forms: Mapping[str, str] = {"letter": prompts.reply_letter, "boxed": prompts.reply_boxed}
    return prompts.reply_confidence if rules.asks_confidence else forms[rules.reply_format]
