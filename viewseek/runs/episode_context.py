"""What an episode can do: get a view and ask a model. Retries, storing and resume happen here."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import cast

from viewseek.images.frames import SceneFrames
from viewseek.models.failures import ModelLoadingError, RateLimitError
from viewseek.models.retry import retrying
from viewseek.replies.reasoning import split_reasoning
from viewseek.ring.episodes import EXPLORER
from viewseek.runs.identity import digest
from viewseek.runs.link import CoordinatorLink
from viewseek.schemas.chat import ChatModel, ChatRequest, Finish, ImageRef, Message, OneOf, Reading, Reply
from viewseek.schemas.errors import RunStoppedError
from viewseek.schemas.tables import TurnRow
from viewseek.schemas.work import Assignment, JobPlan


class EpisodeContext:
    def __init__(
        self,
        assignment: Assignment,
        job: JobPlan,
        models_by_role: Mapping[str, ChatModel],
        frames: SceneFrames,
        link: CoordinatorLink,
        seniority: int,
    ) -> None:
        self._assignment, self._limits, self._plan = assignment, job.calls, job.runs[assignment.key.run]
        self._models, self._frames, self._link, self._seniority = models_by_role, frames, link, seniority
        self._stored_by_call = {turn["call"]: turn for turn in assignment.stored_turns}
        self._session = f"{digest(assignment.question.scene_id)}/{digest([assignment.key.run, assignment.key.item_id])}"
        self._calls_made = 0
        self._first_attempt_ended_at: float | None = None

    @property
    def outage_s(self) -> float:
        """How long the current call has been failing."""
        return time.monotonic() - (self._first_attempt_ended_at or time.monotonic())

    async def view(self, number: int) -> ImageRef:
        path = self._assignment.question.frames[number - 1]
        image = await self._frames.get(path, self._assignment.frame_digests[path], self._plan.images)
        return ImageRef(image.name, f"view {number}")

    async def ask(
        self, role: str, messages: Sequence[Message], read: Callable[[Reply], Reading], constraint: OneOf | None = None
    ) -> tuple[Reply, Reading]:
        self._calls_made += 1
        request = ChatRequest(
            tuple(messages),
            self._plan.sampling_by_role[role],
            constraint,
            self._plan.top_logprobs if role == EXPLORER else None,
            self._session,
        )
        if stored := self._stored_by_call.get(self._calls_made):
            return _replay(stored, role, request)
        self._first_attempt_ended_at = None
        async for attempt in retrying(self._limits):
            with attempt:
                # The slot is given back in the report that carries the turn, so no more replies than
                # there are slots can ever be paid for and not yet stored.
                async with self._link.slot(self._seniority):
                    started_unix_s = time.time()
                    reply = await self._attempt(role, request)
                    reading = read(reply)
                    turn = self._turn(role, request, reply, reading, started_unix_s, attempt.retry_state.attempt_number)
                    stored_event = self._link.add_turn(self._assignment.key, turn)
        await stored_event.wait()
        return reply, reading

    async def _attempt(self, role: str, request: ChatRequest) -> Reply:
        try:
            return await self._models[role].complete(request, self._frames.by_name)
        except RateLimitError as error:
            self._link.note_rate_limit(error.retry_after_s, is_model_loading=isinstance(error, ModelLoadingError))
            raise
        finally:
            self._first_attempt_ended_at = self._first_attempt_ended_at or time.monotonic()

    def _turn(
        self,
        role: str,
        request: ChatRequest,
        reply: Reply,
        reading: Reading,
        started_unix_s: float,
        attempts: int,
    ) -> TurnRow:
        first, images = request.messages[0], request.images
        row = {
            "item_id": self._assignment.question.item_id,
            "scene_id": self._assignment.question.scene_id,
            "call": self._calls_made,
            "role": role,
            "images": [image.name for image in images],
            "image_labels": [image.label for image in images],
            "system_prompt": first.text if first.role == "system" else None,
            "prompt": request.messages[-1].text,
            "reply": reply.text,
            "reasoning": reply.reasoning or split_reasoning(reply.text)[0],
            "finish": reply.finish,
            "detail": reply.detail,
            "action": reading.choice,
            "rule": reading.rule,
            **asdict(reply.usage),
            "logprobs": None if reply.logprobs is None else json.dumps([asdict(token) for token in reply.logprobs]),
            "replica": reply.replica,
            "cost_usd": None,
            "started_unix_s": started_unix_s,
            "latency_s": time.time() - started_unix_s,
            "attempts": attempts,
            "model_returned": reply.model_returned,
            "settings_sent": json.dumps(reply.settings_sent, sort_keys=True),
        }
        return cast(TurnRow, row)


def _replay(turn: TurnRow, role: str, request: ChatRequest) -> tuple[Reply, Reading]:
    asked = (role, request.messages[-1].text, [image.label for image in request.images])
    if asked != (turn["role"], turn["prompt"], turn["image_labels"]):
        raise RunStoppedError(f"stored call {turn['call']} answers another request than the episode now makes")
    return Reply(turn["reply"], cast(Finish, turn["finish"])), Reading(turn["action"], turn["rule"])
