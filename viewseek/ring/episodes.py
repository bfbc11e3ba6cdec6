"""The ring's episodes: plain async functions of a question, the rules and a context."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from viewseek.replies.confidence import split_confidence
from viewseek.replies.menu import Menu
from viewseek.replies.reasoning import split_reasoning
from viewseek.replies.templates import fill
from viewseek.ring.prompts import option_lines
from viewseek.ring.turns import Turn, how_to_reply, opening, without_images
from viewseek.ring.walks import LEFT, OFFSET_BY_MOVE, RIGHT, TWO_LEFT, TWO_RIGHT, move_between, view_after
from viewseek.schemas.chat import Brief, ImageRef, Message, Reading, Reply, Status
from viewseek.schemas.ring import EXPLORER, JUDGE, RingOutcome, RingQuestion, RingRules

_ASKS_AGAIN = 3


class RingContext(Protocol):
    async def view(self, number: int) -> ImageRef: ...

    async def video(self, numbers: Sequence[int]) -> ImageRef: ...

    async def consult(self, role: str, brief: Brief) -> tuple[Reply, Reading]:
        """Call the role's model. The reply and its reading are stored before this returns."""
        ...


@dataclass(frozen=True)
class Walk:
    """How an arm departs from the Active setting."""

    has_long_moves: bool = False
    keeps_images: bool = True
    steering: Literal["model", "left", "right", "random"] = "model"  # otherwise the model only says when to move


async def explore(question: RingQuestion, rules: RingRules, context: RingContext, walk: Walk = Walk()) -> RingOutcome:
    """The Active setting: move around the ring until an answer, no choice or the turn limit."""
    assert question.start_view is not None
    max_turns, menu, rng = rules.turn_limit(question), _walk_menu(question, rules, walk), _chance(question, rules)
    history = opening(filled(rules.prompts.active_system, question, rules))
    view, seen = question.start_view, []
    for turn in range(1, max_turns + 1):
        must_answer = rules.forces_answer and turn == max_turns
        template, offered = (
            (rules.prompts.last_turn, Menu(menu.answers)) if must_answer else (rules.prompts.active_turn, menu)
        )
        seen.append(view)
        history = history if walk.keeps_images else without_images(history)
        history.append(Message("user", (await context.view(view), filled(template, question, rules, offered.moves))))
        reply, choice = await choose(Turn(question, rules, offered, tuple(history)), context, insists=must_answer)
        if choice is None or choice not in offered.moves:
            return outcome_of(reply, choice, rules, steps=turn, views=seen, moves=turn - 1)
        history.append(Message("assistant", (reply.text,)))
        offsets = {"model": OFFSET_BY_MOVE[choice], "left": 1, "right": -1, "random": 1 if rng.random() < 0.5 else -1}
        view = view_after(view, offsets[walk.steering], len(question.frames))
    return RingOutcome("out_of_turns", None, max_turns, tuple(seen), moves=max_turns)


async def answer_at_once(
    question: RingQuestion, rules: RingRules, context: RingContext, *, as_video: bool = False
) -> RingOutcome:
    """The Passive setting: the given views in one message, in the given order."""
    prompts, views = rules.prompts, question.passive_views
    shown = [await context.video(views)] if as_video else [await context.view(view) for view in views]
    system = filled(prompts.passive_system if views else prompts.text_only_system, question, rules)
    messages = (*opening(system), Message("user", (*shown, filled(prompts.passive_turn, question, rules))))
    reply, choice = await choose(Turn(question, rules, Menu(question.options), messages), context)
    return outcome_of(reply, choice, rules, steps=1, views=views)


async def answer_after_walk(question: RingQuestion, rules: RingRules, context: RingContext) -> RingOutcome:
    """One call, whose history is the Active episode that would have walked through the given views."""
    views, moves = question.passive_views, _walk_menu(question, rules, Walk()).moves
    history = opening(filled(rules.prompts.active_system, question, rules))
    for view, following in itertools.pairwise(views):
        history.append(
            Message("user", (await context.view(view), filled(rules.prompts.active_turn, question, rules, moves)))
        )
        move = move_between(view, following, len(question.frames))
        history.append(Message("assistant", (move if rules.reply_format == "letter" else f"\\boxed{{{move}}}",)))
    history.append(Message("user", (await context.view(views[-1]), filled(rules.prompts.last_turn, question, rules))))
    reply, choice = await choose(Turn(question, rules, Menu(question.options), tuple(history)), context)
    return outcome_of(reply, choice, rules, steps=len(views), views=views, moves=len(views) - 1)


async def guess(question: RingQuestion, rules: RingRules, context: RingContext) -> RingOutcome:
    letters = list(question.options)
    return RingOutcome("answered", letters[int(_chance(question, rules).random() * len(letters))], steps=1, views=())


async def choose(turn: Turn, context: RingContext, *, insists: bool = False) -> tuple[Reply, str | None]:
    rules, asked = turn.rules, turn
    for _ in range(1 + _ASKS_AGAIN * insists):
        reply, reading = await context.consult(EXPLORER, asked)
        if reading.choice is not None or reply.finish not in ("stop", "cut_off"):
            break
        reminder = Message("user", (filled(rules.prompts.ask_again, turn.question, rules),))
        asked = replace(turn, messages=(*asked.messages, Message("assistant", (reply.text,)), reminder), step="again")
    # The judge gets no reasoning, so it cannot credit a draft answer.
    if (
        reading.choice is None
        and rules.has_judge
        and reply.finish == "stop"
        and (said := split_reasoning(reply.text)[1])
    ):
        options = option_lines(rules.prompts, turn.menu.text_by_letter)
        text = fill(rules.prompts.judge_turn, question=turn.question.text, options=options, reply=said)
        messages = (*opening(rules.prompts.judge_system), Message("user", (text,)))
        _, reading = await context.consult(JUDGE, replace(turn, messages=messages, step="judge"))
    return reply, reading.choice


def _walk_menu(question: RingQuestion, rules: RingRules, walk: Walk) -> Menu:
    prompts = rules.prompts
    if walk.steering != "model":
        return Menu(question.options, {LEFT: prompts.move_on})
    moves = {LEFT: prompts.move_left, RIGHT: prompts.move_right}
    if walk.has_long_moves:  # "I move left" would not say how far
        return Menu(question.options, {TWO_LEFT: prompts.move_two_left, TWO_RIGHT: prompts.move_two_right} | moves)
    return Menu(question.options, moves, {"left": LEFT, "right": RIGHT})


def filled(template: str, question: RingQuestion, rules: RingRules, moves: Mapping[str, str] | None = None) -> str:
    return fill(
        template,
        question=question.text,
        options=option_lines(rules.prompts, question.options),
        moves=option_lines(rules.prompts, moves or {}),
        how_to_reply=how_to_reply(rules),
        num_views=len(question.frames),
        num_shown=len(question.passive_views),
        max_turns=rules.turn_limit(question),
    )


def _chance(question: RingQuestion, rules: RingRules) -> random.Random:
    return random.Random(f"{rules.seed} {question.scene_id} {question.item_id}")


def outcome_of(
    reply: Reply, choice: str | None, rules: RingRules, *, steps: int, views: Sequence[int], moves: int = 0
) -> RingOutcome:
    status: Status = "answered" if choice is not None else "no_choice" if reply.finish == "stop" else reply.finish
    confidence = split_confidence(split_reasoning(reply.text)[1])[1] if rules.asks_confidence and choice else None
    return RingOutcome(status, choice, steps, tuple(views), moves, confidence)
