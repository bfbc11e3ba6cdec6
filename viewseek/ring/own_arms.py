"""What a user's own arm is given, and how its episode becomes an outcome."""

import asyncio
import functools
import pickle
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from viewseek.plugins.loading import described
from viewseek.replies.menu import Menu
from viewseek.replies.reasoning import split_reasoning
from viewseek.ring.arms import ARMS, Arm
from viewseek.ring.episodes import RingContext, choose, filled, outcome_of
from viewseek.ring.turns import Turn, opening
from viewseek.schemas.chat import Message, Reply
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import EXPLORER, RingOutcome, RingQuestion, RingRules
from viewseek.schemas.work import RunPlan

_MOST_CALLS = 100
_PROMPTS = ("passive_system", "text_only_system", "passive_turn", "option")


class Episode:
    """One Active question, without its answer. Views count from 1, clockwise. Each call starts a new chat."""

    def __init__(self, question: RingQuestion, rules: RingRules, context: RingContext) -> None:
        self.item_id, self.task = question.item_id, question.task
        self.question, self.options = question.text, dict(question.options)
        self.num_views, self.start_view = len(question.frames), question.start_view or 1
        self._asked, self._rules, self._context = question, rules, context
        self._seen: dict[int, None] = {}
        self._replies: list[Reply] = []
        self._failure: Exception | None = None
        self._one_at_a_time = asyncio.Lock()  # a resumed episode must make its calls in the same order

    async def choose(self, views: Iterable[int], note: str = "") -> str | None:
        """Shows the views, `note`, and the question with its options. Returns the letter chosen, if one was."""
        return (await self._call(list(views), note, "choose"))[1]

    async def ask(self, views: Iterable[int], text: str) -> str:
        """Shows the views and `text` alone. Returns the reply without its reasoning."""
        return split_reasoning((await self._call(list(views), text, "ask"))[0].text)[1]

    async def _call(self, views: list[int], text: str, step: str) -> tuple[Reply, str | None]:
        if any(view not in range(1, self.num_views + 1) for view in views):
            raise ValueError(f"views are from 1 to {self.num_views}, not {views}")
        async with self._one_at_a_time:
            if len(self._replies) >= _MOST_CALLS:
                raise ValueError(f"an episode may make {_MOST_CALLS} calls")
            try:
                reply, choice = await self._consult([int(view) for view in views], text, step)
            except Exception as error:
                self._failure = error
                raise
            self._replies.append(reply)
            return reply, choice

    async def _consult(self, views: list[int], text: str, step: str) -> tuple[Reply, str | None]:
        if self._failure:
            raise self._failure
        question, prompts = replace(self._asked, passive_views=tuple(views)), self._rules.prompts
        shown, menu = [await self._context.view(view) for view in views], Menu(question.options)
        self._seen |= dict.fromkeys(views)
        if step == "ask":
            turn = Turn(question, self._rules, menu, (Message("user", (*shown, text)),), step)
            return (await self._context.consult(EXPLORER, turn))[0], None
        system = filled(prompts.passive_system if views else prompts.text_only_system, question, self._rules)
        asked = f"{text}\n\n{filled(prompts.passive_turn, question, self._rules)}".lstrip()
        turn = Turn(question, self._rules, menu, (*opening(system), Message("user", (*shown, asked))))
        return await choose(turn, self._context)


def arm_of(plan: RunPlan) -> Arm:
    return ARMS[plan.arm] if plan.arm_code is None else own_arm(plan.arm_code)


@functools.cache
def own_arm(code: bytes) -> Arm:
    return Arm(functools.partial(_play, pickle.loads(code)), _PROMPTS, code=code)


async def _play(function: Any, question: RingQuestion, rules: RingRules, context: RingContext) -> RingOutcome:
    """Each view counts as a step, as if the model had walked to it."""
    episode, choice = Episode(question, rules, context), None
    try:
        choice = await function(episode)
    except Exception as error:
        if episode._failure is None:
            raise InputError(f"the arm raised {described(error)}") from error
    if episode._failure:  # also one that the arm caught: an outage must never become a guess
        raise episode._failure
    if choice not in (None, *question.options):
        raise InputError(f"the arm returned {choice!r:.40}, which is neither an option's letter nor None")
    steps, last = max(1, len(episode._seen)), episode._replies[-1] if episode._replies else Reply("")
    return outcome_of(last, choice, rules, steps=steps, views=list(episode._seen), moves=steps - 1)
