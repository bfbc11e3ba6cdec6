"""The agents' episode: a plain async function of a query and a context."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from viewseek.collaboration.arms import Method
from viewseek.collaboration.briefs import AgentBrief, MapView, ParseBrief, PerceiveBrief, PlanBrief
from viewseek.collaboration.cognitive_map import CognitiveMap, Wanted, normalised
from viewseek.collaboration.free_space import FreeSpace
from viewseek.collaboration.regions import by_region
from viewseek.collaboration.shapes import Bounds, Parsed, Plan, Shape, Spot, Verdict
from viewseek.collaboration.viewpoints import co_visible_viewpoints, place, random_viewpoints
from viewseek.replies.templates import fill
from viewseek.schemas.chat import Brief, ImageRef, Reading, Reply, Status
from viewseek.schemas.collaboration import (
    AgentRules,
    Attribute,
    Footprint,
    Incident,
    Placement,
    QueryOutcome,
    Round,
    Shot,
    Standpoint,
    Trace,
    Viewpoint,
)
from viewseek.schemas.queries import Query
from viewseek.schemas.scene import SceneObject


class SceneContext(Protocol):
    objects: Sequence[SceneObject]
    space: FreeSpace

    async def birds_eye(self, candidate_ids: Sequence[int]) -> tuple[ImageRef, Bounds]: ...

    async def look(self, placements: Sequence[Placement], candidate_ids: Sequence[int]) -> Sequence[Shot]:
        """Match or render each, and mark the candidates."""
        ...

    async def consult(self, role: str, brief: Brief) -> tuple[Reply, Reading]:
        """Hand the brief to the role's agent. The reply and its reading are stored before this returns."""
        ...


async def collaborate(
    query: Query, rules: AgentRules, method: Method, context: SceneContext, inherited: Sequence[Attribute] = ()
) -> QueryOutcome:
    team = _Team(query, rules, method, context, CognitiveMap(context.objects, inherited), Trace(tuple(inherited)))
    max_rounds = rules.agents.max_rounds if method.has_feedback else 1
    try:
        if method.has_feedback:
            await team.parse_and_filter()
        for number in range(1, max_rounds + 1):
            this = team.begin_round()
            this.shots = tuple(await context.look(await team.plan(), this.candidate_ids))
            verdict = await team.perceive(this, is_last_round=number == max_rounds)
            this.checks = verdict.checks
            if verdict.is_sure or number == max_rounds:
                break
            this.dropped_ids = team.map.drop(team.known(verdict.wrong_ids))
            this.look_next = verdict.look_next or ""
    except _NoUsableReplyError as failure:
        return QueryOutcome(failure.status, None, team.trace)
    answer = _standpoint(verdict.answer) if isinstance(verdict.answer, Spot) else verdict.answer
    return QueryOutcome("answered", answer, team.trace)


@dataclass
class _NoUsableReplyError(Exception):
    status: Status


@dataclass
class _Team:
    query: Query
    rules: AgentRules
    method: Method
    context: SceneContext
    map: CognitiveMap
    trace: Trace

    async def parse_and_filter(self) -> None:
        [parsed] = await self._consult([ParseBrief(self.query, self.rules, self.map.labels)])
        assert isinstance(parsed, Parsed)
        wanted = [Wanted(key.labels, {own.name: own.value for own in key.attributes}) for key in parsed.objects]
        named = {normalised(label) for key in wanted for label in key.labels}
        for label in sorted(named - set(map(normalised, self.map.labels))):
            self._note("unknown_label", label)
        if not self.map.keep_matching(wanted):
            self._note("no_match", "every object stays a candidate")

    def begin_round(self) -> Round:
        listed = {own.id for own in self.trace.footprints}
        for thing in (thing for thing in self.map.candidates if thing.id not in listed):
            box_m = tuple(round(float(value), 2) for value in (*thing.centre[:2], *thing.size[:2]))
            self.trace.footprints.append(Footprint(thing.id, thing.label, box_m))
        self.trace.rounds.append(Round(self.map.candidate_ids))
        return self.trace.rounds[-1]

    async def plan(self) -> list[Placement]:
        count, number = self.rules.agents.views, len(self.trace.rounds)
        if self.method.viewpoints == "random":
            rng = random.Random(f"{self.rules.seed} {self.query.scene_id} {self.query.item_id} {number}")
            viewpoints = random_viewpoints(count, self.context.space, rng)
        elif self.method.viewpoints == "co-visible":
            viewpoints = co_visible_viewpoints(count, self.map.candidates, number)
        else:
            [plan] = await self._consult([PlanBrief(self.query, self.rules, await self._map_view(), self._feedback())])
            assert isinstance(plan, Plan)
            if len(plan.viewpoints) != count:
                self._note("viewpoint_count", f"{len(plan.viewpoints)} in place of {count}")
            viewpoints = [Viewpoint(_standpoint(own), self.known(own.object_ids)) for own in plan.viewpoints[:count]]
        placements = [place(viewpoint, self.map.objects, self.context.space) for viewpoint in viewpoints]
        for placement in placements:
            if placement.moved_m and self.method.viewpoints == "planned":
                self._note("camera_moved", f"{placement.moved_m:.2f} m, to free space")
        return placements

    async def perceive(self, this: Round, *, is_last_round: bool) -> Verdict:
        """Each region's agent writes to the map. Unless all are sure of one answer, one more call merges them."""
        brief = PerceiveBrief(self.query, self.rules, await self._map_view(), (), self._feedback(), is_last_round)
        distinct = list({shot.image: shot for shot in this.shots}.values())  # two viewpoints may match one frame
        regions = by_region(distinct, self.map.candidates, self.rules.agents.perceivers)
        verdicts = await self._verdicts([replace(brief, shots=tuple(shots)) for shots in regions], this)
        if len(verdicts) > 1 and not all(own.is_sure and own.answer == verdicts[0].answer for own in verdicts):
            reports = "\n".join(own.model_dump_json(exclude={"observations"}) for own in verdicts)
            feedback = fill(self.rules.prompts.merge, reports=reports)
            verdicts = await self._verdicts([replace(brief, map=await self._map_view(), feedback=feedback)], this)
        return verdicts[0]

    def known(self, object_ids: Sequence[int]) -> tuple[int, ...]:
        for unknown in sorted(set(object_ids) - self.map.objects.keys()):
            self._note("unknown_id", str(unknown))
        return tuple(dict.fromkeys(own for own in object_ids if own in self.map.objects))

    async def _verdicts(self, briefs: Sequence[PerceiveBrief], this: Round) -> list[Verdict]:
        verdicts = [reply for reply in await self._consult(briefs) if isinstance(reply, Verdict)]
        seen = [own for verdict in verdicts for own in verdict.observations if self.known([own.id])]
        this.written += self.map.write(Attribute(own.id, own.name, own.value, own.confidence) for own in seen)
        return verdicts

    async def _consult(self, briefs: Sequence[AgentBrief]) -> list[Shape]:
        """Those that must be asked again go together, so that calls are numbered the same way in every replay."""
        waiting, typed = dict(enumerate(briefs)), {}
        for _ in range(1 + self.rules.agents.asks_again):
            calls = [self.context.consult(brief.role, brief) for brief in waiting.values()]
            # A failure must not cancel the other calls, which are paid for.
            for index, result in zip(list(waiting), await asyncio.gather(*calls, return_exceptions=True), strict=True):
                if isinstance(result, BaseException):
                    raise result
                (reply, reading), brief = result, waiting.pop(index)
                if reading.choice is not None:
                    typed[index] = brief.shape.model_validate_json(reading.choice)
                    continue
                status: Status = "no_choice" if reply.finish == "stop" else reply.finish
                if status in ("refused", "context_overflow"):
                    raise _NoUsableReplyError(status)
                fault = "it ran too long" if status == "cut_off" else reading.rule.removeprefix("invalid: ")
                self._note("unusable_reply", f"{brief.step}: {fault}")
                waiting[index] = replace(brief, failed=(reply.text, fault))
            if not waiting:
                return [typed[index] for index in range(len(briefs))]
        raise _NoUsableReplyError(status)

    async def _map_view(self) -> MapView:
        picture, bounds = await self.context.birds_eye(self.map.candidate_ids)
        return MapView(
            picture, bounds, self.map.candidate_ids, self.map.as_table() if self.method.shows_table else None
        )

    def _feedback(self) -> str:
        if not (earlier := self.trace.rounds[:-1]):
            return ""
        tried = [shot.standpoint for own in earlier for shot in own.shots]
        return fill(
            self.rules.prompts.feedback,
            tried="; ".join(dict.fromkeys(f"{at.x_m:z.1f}, {at.y_m:z.1f}, {at.heading_deg:.0f}" for at in tried)),
            dropped=", ".join(str(object_id) for own in earlier for object_id in own.dropped_ids) or "-",
            look_next=earlier[-1].look_next or "-",
        )

    def _note(self, kind: str, detail: str) -> None:
        self.trace.incidents.append(Incident(kind, detail))


def _standpoint(spot: Spot) -> Standpoint:
    return Standpoint(spot.x, spot.y, spot.heading_deg)
