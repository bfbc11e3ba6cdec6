"""A worker's side of its talk with the coordinator."""

import asyncio
import contextlib
import heapq
import itertools
from collections.abc import AsyncIterator, Callable
from typing import Protocol

from viewseek.schemas.tables import TurnRow
from viewseek.schemas.work import Assignment, EpisodeFailure, EpisodeKey, Outcome, Stop, WorkerReport

# A message costs a millisecond of CPU at each end. While frames are the bottleneck, waiting to fill one is free.
_LINGER_S = 0.08


class Coordination(Protocol):
    async def lease(self, worker: int) -> list[Assignment]: ...

    async def admit(self, worker: int, wanted: int) -> int: ...

    async def report(self, worker: int, report: WorkerReport) -> None: ...

    async def claim(self, worker: int, key: EpisodeKey, request: str) -> TurnRow | None: ...


class JobEndedError(Exception):
    """No further call may start."""


class CoordinatorLink:
    """Keeps one request of each kind in flight, so the busier the worker, the more each message carries."""

    def __init__(
        self, coordinator: Coordination, worker: int, tasks: asyncio.TaskGroup, is_busy: Callable[[], bool]
    ) -> None:
        self._is_busy = is_busy
        self._coordinator, self._worker, self._tasks = coordinator, worker, tasks
        self._waiting: list[tuple[int, int, asyncio.Future[bool]]] = []
        self._arrivals = itertools.count()
        self._report = WorkerReport()
        self._delivered = asyncio.Event()
        self._is_admitting = self._is_sending = False
        self._has_stopped = False

    @property
    def has_backlog(self) -> bool:
        return bool(self._waiting)

    @contextlib.asynccontextmanager
    async def slot(self, seniority: int) -> AsyncIterator[None]:
        """Hold one of the job's call slots. The oldest episode goes first, which keeps histories in cache."""
        admitted = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (seniority, next(self._arrivals), admitted))
        if not self._is_admitting:
            self._is_admitting = True
            self._tasks.create_task(self._admit_waiting())
        if not await admitted:
            raise JobEndedError
        try:
            if self._has_stopped:
                raise JobEndedError
            yield
        finally:
            self._next_report().released_slots += 1

    async def claim(self, key: EpisodeKey, request: str) -> TurnRow | None:
        """The turn of another episode that made this very request, or None if the call is ours to make."""
        return await self._coordinator.claim(self._worker, key, request)

    def add_turn(self, key: EpisodeKey, turn: TurnRow) -> asyncio.Event:
        """The event is set when the turn is stored."""
        self._next_report().turns.append((key, turn))
        return self._delivered

    def end_episode(self, key: EpisodeKey, ending: Outcome | EpisodeFailure) -> None:
        self._next_report().endings.append((key, ending))

    def note_rate_limit(self, retry_after_s: float | None, *, is_model_loading: bool) -> None:
        self._next_report().is_model_loading = is_model_loading
        self._next_report().rate_limit_delays_s.append(retry_after_s)

    def stop_job(self, stop: Stop) -> None:
        self._has_stopped = True
        self._next_report().stop = stop

    def _next_report(self) -> WorkerReport:
        if not self._is_sending:
            self._is_sending = True
            try:
                self._tasks.create_task(sending := self._send_reports())
            except RuntimeError:  # the worker is being cancelled
                sending.close()
        return self._report

    async def _send_reports(self) -> None:
        while self._report != WorkerReport():
            await self._linger()
            report, delivered = self._report, self._delivered
            self._report, self._delivered = WorkerReport(), asyncio.Event()
            await self._coordinator.report(self._worker, report)
            delivered.set()
        self._is_sending = False

    async def _admit_waiting(self) -> None:
        while self._waiting:
            await self._linger()
            given = await self._coordinator.admit(self._worker, len(self._waiting))
            for _ in range(given or len(self._waiting)):
                heapq.heappop(self._waiting)[-1].set_result(given > 0)
        self._is_admitting = False

    async def _linger(self) -> None:
        if self._is_busy() and self._report.stop is None and not self._report.rate_limit_delays_s:
            await asyncio.sleep(_LINGER_S)
