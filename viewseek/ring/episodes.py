"""The ring's episodes: plain async functions of a question and a context."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from viewseek.replies.menu import Menu
from viewseek.replies.reader import read_reply
from viewseek.replies.reasoning import split_reasoning
from viewseek.replies.templates import fill
from viewseek.ring.prompts import option_lines
from viewseek.schemas.chat import Brief, ImageRef, Message, OneOf, Reading, Reply, Status
from viewseek.schemas.ring import EXPLORER, JUDGE, RingOutcome, RingQuestion, RingRules

LEFT, RIGHT = "X", "Y"
_OFFSET_BY_MOVE = {LEFT: 1, RIGHT: -1}


class RingContext(Protocol):
    async def view(self, number: int) -> ImageRef: ...

    async def consult(self, role: str, brief: Brief) -> tuple[Reply, Reading]:
        """Call the role's model. The reply and its reading are stored before this returns."""
        ...


@dataclass(frozen=True)
class _Turn:
    step: str
    messages: tuple[Message, ...]
    reader: Callable[[Reply], Reading]
    letters: OneOf | None = None

    @property
    def images(self) -> list[ImageRef]:
        return [part for message in self.messages for part in message.parts if isinstance(part, ImageRef)]

    def compose(self) -> tuple[tuple[Message, ...], OneOf | None]:
        return self.messages, self.letters

    def read(self, reply: Reply) -> Reading:
        return self.reader(reply)


def view_after(view: int, move: str, num_views: int) -> int:
    return (view - 1 + _OFFSET_BY_MOVE[move]) % num_views + 1


async def explore(question: RingQuestion, rules: RingRules, context: RingContext) -> RingOutcome:
    """The Active setting: move around the ring until an answer, no choice or the turn limit."""
    assert question.start_view is not None
    prompts, num_views, max_turns = rules.prompts, len(question.frames), rules.turn_limit(question)
    moves = {LEFT: prompts.move_left, RIGHT: prompts.move_right}
    menu = Menu(question.options, moves, {"left": LEFT, "right": RIGHT})
    counts = {"num_views": num_views, "max_turns": max_turns}
    turn_text = fill(
        prompts.active_turn,
        question=question.text,
        options=option_lines(prompts, question.options),
        moves=option_lines(prompts, moves),
        **counts,
    )
    history = _opening(fill(prompts.active_system, **counts))
    view, seen = question.start_view, []
    for turn in range(1, max_turns + 1):
        seen.append(view)
        history.append(Message("user", (await context.view(view), turn_text)))
        reply, choice = await _choose(question, history, menu, rules, context)
        if choice not in moves:
            return RingOutcome(_status(reply, choice), choice, turn, tuple(seen), moves=turn - 1)
        history.append(Message("assistant", (reply.text,)))
        view = view_after(view, choice, num_views)
    return RingOutcome("out_of_turns", None, max_turns, tuple(seen), moves=max_turns)


async def answer_at_once(question: RingQuestion, rules: RingRules, context: RingContext) -> RingOutcome:
    """The Passive setting: the given views in one message, in the given order."""
    prompts, views = rules.prompts, question.passive_views
    counts = {"num_views": len(question.frames), "num_shown": len(views)}
    options = option_lines(prompts, question.options)
    text = fill(prompts.passive_turn, question=question.text, options=options, **counts)
    images = [await context.view(view) for view in views]
    messages = [*_opening(fill(prompts.passive_system, **counts)), Message("user", (*images, text))]
    reply, choice = await _choose(question, messages, Menu(question.options), rules, context)
    return RingOutcome(_status(reply, choice), choice, steps=1, views=views)


async def _choose(
    question: RingQuestion, messages: Sequence[Message], menu: Menu, rules: RingRules, context: RingContext
) -> tuple[Reply, str | None]:
    letters = OneOf(tuple(menu.text_by_letter)) if rules.is_constrained else None
    turn = _Turn("choose", tuple(messages), lambda reply: read_reply(reply, menu, rules.reply_rule), letters)
    reply, reading = await context.consult(EXPLORER, turn)
    if reading.choice is None and rules.has_judge and reply.finish == "stop":
        # The judge gets no reasoning, so it cannot credit a draft answer.
        _, final_text = split_reasoning(reply.text)
        if final_text:
            options = option_lines(rules.prompts, menu.text_by_letter)
            text = fill(rules.prompts.judge_turn, question=question.text, options=options, reply=final_text)
            request = (*_opening(rules.prompts.judge_system), Message("user", (text,)))
            _, reading = await context.consult(JUDGE, _Turn("judge", request, lambda own: _read_verdict(own, menu)))
    return reply, reading.choice


def _read_verdict(verdict: Reply, menu: Menu) -> Reading:
    # Letters only: the judge's "NONE" must not be taken for an option that reads "None".
    return Reading(read_reply(verdict, Menu(dict.fromkeys(menu.text_by_letter, ""))).choice, "judge")


def _opening(system_text: str) -> list[Message]:
    return [Message("system", (system_text,))] if system_text else []


def _status(reply: Reply, choice: str | None) -> Status:
    if choice is not None:
        return "answered"
    return "no_choice" if reply.finish == "stop" else reply.finish
