"""What each agent is told, and how its reply is read. An agent's actor runs these around its model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import ValidationError

from viewseek.collaboration import shapes
from viewseek.collaboration.shapes import Bounds, Schema, Shape, Verdict
from viewseek.replies.json_objects import read_json_object
from viewseek.replies.reasoning import split_reasoning
from viewseek.replies.templates import fill
from viewseek.schemas.chat import ImageRef, JsonShape, Message, Reading, Reply
from viewseek.schemas.collaboration import PERCEIVER, PLANNER, AgentRules, Shot
from viewseek.schemas.queries import Query

# Part of a run's identity: raise it whenever any reply would be read differently.
READER_VERSION = 1
_QUOTED_CHARACTERS = 1000
_Parts = tuple[ImageRef | str, ...]


@dataclass(frozen=True)
class MapView:
    """The cognitive map as a model gets it."""

    picture: ImageRef
    bounds: Bounds
    candidate_ids: tuple[int, ...]
    table: str | None


@dataclass(frozen=True)
class AgentBrief:
    role: ClassVar[str]
    query: Query
    rules: AgentRules
    failed: tuple[str, str] | None = field(default=None, kw_only=True)  # the last reply, and its fault

    @property
    def step(self) -> str:
        raise NotImplementedError

    @property
    def shape(self) -> type[Shape]:
        raise NotImplementedError

    @property
    def images(self) -> Sequence[ImageRef]:
        return ()

    def compose(self) -> tuple[tuple[Message, ...], JsonShape | None]:
        prompts = self.rules.prompts
        system = prompts.planner_system if self.role == PLANNER else prompts.perceiver_system
        messages = [Message("system", (system,))] * bool(system) + [Message("user", self._parts())]
        if self.failed:
            said, fault = self.failed
            messages.append(Message("assistant", (split_reasoning(said)[1][:_QUOTED_CHARACTERS] or "…",)))
            messages.append(Message("user", (fill(prompts.ask_again, fault=fault),)))
        return tuple(messages), JsonShape(self._schema()) if self.rules.is_constrained else None

    def read(self, reply: Reply) -> Reading:
        """The choice is the reply in its canonical JSON."""
        if reply.finish != "stop":
            return Reading(None, reply.finish.replace("_", "-"))
        try:
            found, rule = read_json_object(split_reasoning(reply.text)[1])
            typed = self.shape.model_validate(found)
            self._check(typed)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:3]]
            return Reading(None, f"invalid: {'; '.join(faults)}")
        except ValueError as error:
            return Reading(None, f"invalid: {error}")
        return Reading(typed.model_dump_json(), rule)

    def _parts(self) -> _Parts:
        raise NotImplementedError

    def _schema(self) -> Schema:
        raise NotImplementedError

    def _check(self, typed: Shape) -> None:
        """Raise ValueError for a well-formed reply that cannot be used."""

    def _task(self) -> str:
        situation = f"{self.query.situation.strip()} ".lstrip()
        return fill(getattr(self.rules.prompts, self.rules.task), query=self.query.text.strip(), situation=situation)

    def _map_parts(self, view: MapView) -> tuple[_Parts, str]:
        """The picture with its caption, and the table."""
        (x_min, x_max), (y_min, y_max) = view.bounds
        caption = fill(self.rules.prompts.map_picture, x_min=x_min, x_max=x_max, y_min=y_min, y_max=y_max)
        return (caption, view.picture), fill(self.rules.prompts.map_table, rows=view.table) if view.table else ""


@dataclass(frozen=True)
class ParseBrief(AgentBrief):
    role, step, shape = PLANNER, "parse", shapes.Parsed
    labels: tuple[str, ...]

    def _parts(self) -> _Parts:
        return (fill(self.rules.prompts.parse, task=self._task(), labels=", ".join(self.labels)),)

    def _schema(self) -> Schema:
        return shapes.parse_schema(self.labels)


@dataclass(frozen=True)
class PlanBrief(AgentBrief):
    role, step, shape = PLANNER, "plan", shapes.Plan
    map: MapView
    feedback: str

    @property
    def images(self) -> Sequence[ImageRef]:
        return (self.map.picture,)

    def _parts(self) -> _Parts:
        picture, table = self._map_parts(self.map)
        values = {"task": self._task(), "table": table, "feedback": self.feedback, "count": self.rules.agents.views}
        return (*picture, fill(self.rules.prompts.plan, **values))

    def _schema(self) -> Schema:
        return shapes.plan_schema(self.rules.agents.views, self.map.candidate_ids, self.map.bounds)


@dataclass(frozen=True)
class PerceiveBrief(AgentBrief):
    """With no shots, it merges the reports that stand in `feedback`."""

    role = PERCEIVER
    map: MapView
    shots: tuple[Shot, ...]
    feedback: str
    is_last_round: bool

    @property
    def step(self) -> str:
        return "perceive" if self.shots else "merge"

    @property
    def shape(self) -> type[Verdict]:
        return shapes.verdict_shape(self.rules.task)

    @property
    def images(self) -> Sequence[ImageRef]:
        labels = ["rendered" if shot.frame is None else f"frame {shot.frame}" for shot in self.shots]
        return (
            self.map.picture,
            *(ImageRef(shot.image, label) for shot, label in zip(self.shots, labels, strict=True)),
        )

    def _parts(self) -> _Parts:
        prompts, (parts, table) = self.rules.prompts, self._map_parts(self.map)
        for shot, image in zip(self.shots, self.images[1:], strict=True):
            at, caption = shot.standpoint, prompts.rendering if shot.frame is None else prompts.photo
            parts += (fill(caption, x_m=f"{at.x_m:z.1f}", y_m=f"{at.y_m:z.1f}", heading=f"{at.heading_deg:.0f}"), image)
        last_round = prompts.last_round if self.is_last_round else ""
        text = fill(prompts.perceive, task=self._task(), table=table, feedback=self.feedback, last_round=last_round)
        return (*parts, text.rstrip())

    def _schema(self) -> Schema:
        return shapes.verdict_schema(self.rules.task, self.map.candidate_ids, self.map.bounds)

    def _check(self, typed: Shape) -> None:
        assert isinstance(typed, Verdict)
        if typed.is_sure or self.is_last_round:
            if typed.answer in (None, ""):
                raise ValueError("the answer is missing")
            if self.rules.task == "grounding" and typed.answer not in self.map.candidate_ids:
                raise ValueError(f"the answer {typed.answer} is not a candidate's id")
