"""The coordinator's logic: it leases scenes, admits calls, grades episodes and stores every row."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from viewseek.runs.families import grade, handover
from viewseek.runs.folder import RunFolder
from viewseek.runs.gate import CallGate
from viewseek.runs.recorder import Recorder
from viewseek.runs.scene_queue import SceneQueue
from viewseek.runs.shared_calls import SharedCalls
from viewseek.schemas.errors import RunStoppedError
from viewseek.schemas.tables import EpisodeRow, TurnRow
from viewseek.schemas.work import (
    Assignment,
    EpisodeFailure,
    EpisodeKey,
    JobEnding,
    JobPlan,
    Progress,
    RunPlan,
    Stop,
    Work,
    WorkerReport,
)

LOADING_NOTE = "waiting for the model to load"
_REJECTIONS_BEFORE_STOP, _KILLERS_BEFORE_STOP = 8, 4


class Dispatcher:
    """A worker is known by a number that is never reused, so a lost one's late messages change nothing."""

    def __init__(
        self, plan: JobPlan, folders: Sequence[RunFolder], work: Mapping[EpisodeKey, Work], job_id: str
    ) -> None:
        self._plan, self._work = plan, work
        self._recorder = Recorder(folders, [run.family for run in plan.runs], job_id)
        turns = [folder.turns() for folder in folders]
        self._has_replies = any(table.num_rows for table in turns)
        after = {key: own.after for key, own in work.items() if own.after}
        self._queue = SceneQueue(_assignments(work, turns), after, 2 * plan.concurrency)
        self._gate = CallGate(plan.concurrency)
        sharing = [table for run, table in zip(plan.runs, turns, strict=True) if run.shares_calls]
        scenes = {key: own.item.question.scene_id for key, own in work.items()}
        self._shared = SharedCalls(scenes, (turn for table in sharing for turn in table.to_pylist()))
        costs = [cost for table in turns if (cost := pc.sum(table["cost_usd"]).as_py()) is not None]
        self._progress = Progress(cost_usd=sum(costs) if costs else None)
        self._failures: dict[EpisodeKey, EpisodeFailure] = {}
        self._lost_workers: set[int] = set()
        self._killers = 0
        self._last_reply_at = 0.0
        self._is_model_loading = False
        self._stop: Stop | None = None
        self._give_up_at = math.inf
        self._ended = asyncio.Event()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    @property
    def leases_left(self) -> int:
        return self._queue.leases_left

    def progress(self) -> Progress:
        pause_s = self._gate.pause_left_s
        rate_limit_note = f"rate limited, waiting {pause_s:.0f} s" if pause_s >= 1 else ""
        self._progress.note = LOADING_NOTE if self._is_model_loading else rate_limit_note
        return self._progress

    async def lease(self, worker: int) -> list[Assignment]:
        assignments = await self._queue.lease(worker)
        if worker in self._lost_workers:
            self._queue.take_back(worker)
        return assignments

    async def admit(self, worker: int, wanted: int) -> int:
        given = await self._gate.admit(worker, wanted)
        cap_usd, spent_usd = self._plan.max_cost_usd, self._progress.cost_usd or 0
        if given and cap_usd is not None and spent_usd >= cap_usd:
            self.stop(
                Stop(
                    f"the job has spent ${spent_usd:,.2f} of its ${cap_usd:,.2f}; raise --max-cost",
                    grace_s=self._plan.calls.timeout_s,
                )
            )
            self._gate.release(worker, given)
            return 0
        if worker in self._lost_workers:
            self._gate.release(worker)
        return given

    async def claim(self, worker: int, key: EpisodeKey, request: str) -> TurnRow | None:
        turn = await self._shared.claim(key, request)
        if turn is None and not self._queue.is_leased(worker, key):
            self._shared.release(key)
        return turn

    async def report(self, worker: int, report: WorkerReport) -> None:
        """Returns once the report's turns are stored. Its slots stay taken until then."""
        turns = [(key, turn) for key, turn in report.turns if self._queue.is_leased(worker, key)]
        for key, turn in turns:
            self._queue.note_turn(key, turn)
            self._shared.note_turn(key, turn)
            self._note_spending(self._plan.runs[key.run], turn)
        self._note_endpoint_health(len(turns), report)
        episodes = self._end_episodes(worker, report)
        try:
            await self._recorder.record(turns, episodes)
        except (OSError, RunStoppedError) as error:
            self.stop(Stop(f"the run folder cannot be written: {error}"))
        self._gate.release(worker, report.released_slots)
        if self._queue.is_done:
            self._end()

    def worker_lost(self, worker: int, *, is_blamed: bool) -> bool:
        """Return whether it had work. Its episodes are not blamed for the loss of its node."""
        self._lost_workers.add(worker)
        keys, guilty = self._queue.take_back(worker, is_blamed=is_blamed)
        for key in keys:
            self._shared.release(key)
        for key in guilty:
            self._fail(worker, key, EpisodeFailure("set aside, since it kills its worker every time"))
            self._killers += 1
        if self._killers >= _KILLERS_BEFORE_STOP and self._killers > self._progress.finished:
            self.stop(Stop("one episode after another kills its worker; is a node short of memory?"))
        self._gate.release(worker)
        if self._queue.is_done:
            self._end()
        return bool(keys)

    def stop(self, stop: Stop) -> None:
        """No further call starts."""
        self._stop = self._stop or stop
        self._give_up_at = min(self._give_up_at, time.monotonic() + stop.grace_s)
        self._end()

    async def ending(self) -> JobEnding:
        """Wait for the end. Calls still in flight then get a while to be stored, since they are paid for."""
        await self._ended.wait()
        while self._stop and self._gate.slots_held and time.monotonic() < self._give_up_at:
            await asyncio.sleep(0.02)
        try:
            await self._recorder.close()
        except (OSError, RunStoppedError) as error:
            self.stop(Stop(f"the run folder cannot be written: {error}"))
        if self._failures:
            self._stop_if_all_rejected(at_least=1)
        return JobEnding(self._stop, {key: failure.message for key, failure in self._failures.items()})

    def _end(self) -> None:
        self._queue.close()
        self._gate.close()
        self._ended.set()

    def _note_spending(self, run: RunPlan, turn: TurnRow) -> None:
        if turn["prompt_tokens"] is not None and not turn["is_shared"]:
            used = turn["prompt_tokens"] + (turn["completion_tokens"] or 0)
            self._progress.tokens = (self._progress.tokens or 0) + used
        if turn["cost_usd"] is not None:
            self._progress.cost_usd = (self._progress.cost_usd or 0) + turn["cost_usd"]
        elif self._plan.max_cost_usd and turn["role"] in run.prices_by_role and turn["finish"] in ("stop", "cut_off"):
            self.stop(Stop("the endpoint reports no token counts, so --max-cost cannot be kept", is_input_error=True))

    def _note_endpoint_health(self, replies: int, report: WorkerReport) -> None:
        if replies:
            self._has_replies, self._last_reply_at = True, time.monotonic()
        self._gate.note_replies(replies)
        for delay_s in report.rate_limit_delays_s:
            self._gate.note_rate_limit(delay_s, should_back_off=not report.is_model_loading)
        if replies or report.rate_limit_delays_s:
            self._is_model_loading = report.is_model_loading
        limits = self._plan.calls
        if self._is_model_loading and self._gate.rate_limited_s > limits.load_wait_s:
            self.stop(Stop(f"the model has been loading for over {limits.load_wait_s:g} s"))
        elif not self._is_model_loading and self._gate.rate_limited_s > limits.rate_limit_wait_s:
            self.stop(Stop(f"the endpoint's rate limit allows no call for over {limits.rate_limit_wait_s:g} s"))
        if report.stop:
            self.stop(report.stop)

    def _end_episodes(self, worker: int, report: WorkerReport) -> list[tuple[EpisodeKey, EpisodeRow]]:
        rows = []
        for key, ending in report.endings:
            if not self._queue.is_leased(worker, key):
                continue
            if isinstance(ending, EpisodeFailure):
                self._fail(worker, key, ending)
                continue
            self._shared.end_episode(key)
            rows.append((key, row := grade(self._work[key].item, ending)))
            self._queue.finish(worker, key, handover(row) if self._queue.has_followers(key) else ())
            self._progress.finished += 1
            self._progress.graded += row["correct"] is not None
            self._progress.correct += bool(row["correct"])
        return rows

    def _fail(self, worker: int, key: EpisodeKey, failure: EpisodeFailure) -> None:
        self._shared.end_episode(key)
        self._note_failure(key, failure)
        for follower in self._queue.fail(worker, key):
            self._note_failure(follower, EpisodeFailure(f"it builds on item {key.item_id}, which failed"))

    def _note_failure(self, key: EpisodeKey, failure: EpisodeFailure) -> None:
        if self._stop:
            return  # the cause is the job's, not this item's
        self._failures[key] = failure
        self._progress.failed += 1
        # An item that fails while others get replies is at fault itself; with no reply at all, the endpoint is.
        if failure.outage_s is not None and time.monotonic() - self._last_reply_at >= failure.outage_s:
            self.stop(Stop(f"the model is not answering ({failure.message})"))
        self._stop_if_all_rejected(at_least=_REJECTIONS_BEFORE_STOP)

    def _stop_if_all_rejected(self, at_least: int) -> None:
        if not self._has_replies:
            rejections = [failure for failure in self._failures.values() if failure.was_rejected]
            if len(rejections) >= at_least:
                self.stop(Stop(f"every request was rejected ({rejections[0].message})", is_input_error=True))


def _assignments(work: Mapping[EpisodeKey, Work], turns_by_run: Sequence[pa.Table]) -> list[Assignment]:
    stored = defaultdict(list)
    for run, table in enumerate(turns_by_run):
        pending_ids = pa.array([key.item_id for key in work if key.run == run], pa.string())
        for turn in table.filter(pc.is_in(table["item_id"], pending_ids)).sort_by("call").to_pylist():
            stored[EpisodeKey(run, turn["item_id"])].append(turn)
    return [
        Assignment(key, own.item.question, own.source, own.handover, tuple(stored[key])) for key, own in work.items()
    ]
