"""The actor that runs a job: it keeps a pool of workers and is the only writer of rows."""

import asyncio
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError

from viewseek.actors.episode_worker import EpisodeWorker, Peers
from viewseek.runs.dispatcher import Dispatcher
from viewseek.runs.folder import RunFolder
from viewseek.schemas.errors import last_line
from viewseek.schemas.tables import TurnRow
from viewseek.schemas.work import Assignment, EpisodeKey, JobEnding, JobPlan, Progress, Stop, Work, WorkerReport

_WORKER_CPUS = 0.5
_LOSSES_WITHOUT_PROGRESS = 4
_WAITING_CLAIMS = 20_000  # they must never shut out the report that they wait for


class Coordinator:
    async def open(self, plan: JobPlan, locations: Sequence[str], work: Mapping[EpisodeKey, Work], job_id: str) -> None:
        self._plan = plan
        self._dispatcher = Dispatcher(plan, [RunFolder(place) for place in locations], work, job_id)
        self._worker_numbers = itertools.count()

    async def run(self, workers: Sequence[Any], peers: Peers) -> JobEnding:
        supervisors = [asyncio.create_task(self._supervise(worker, peers)) for worker in workers]
        try:
            return await self._dispatcher.ending()
        finally:
            for supervisor in supervisors:
                supervisor.cancel()

    async def progress(self) -> Progress:
        return self._dispatcher.progress()

    async def stop(self, stop: Stop) -> None:
        self._dispatcher.stop(stop)

    async def lease(self, worker: int) -> list[Assignment]:
        return await self._dispatcher.lease(worker)

    async def admit(self, worker: int, wanted: int) -> int:
        return await self._dispatcher.admit(worker, wanted)

    async def report(self, worker: int, report: WorkerReport) -> None:
        await self._dispatcher.report(worker, report)

    async def claim(self, worker: int, key: EpisodeKey, request: str) -> TurnRow | None:
        return await self._dispatcher.claim(worker, key, request)

    async def _supervise(self, actor: Any, peers: Peers) -> None:
        """Ray restarts a dead worker; its scenes go back in the queue, with the turns already stored."""
        myself = ray.get_runtime_context().current_actor
        losses = 0
        while not self._dispatcher.has_ended:
            number, finished_before = next(self._worker_numbers), self._dispatcher.progress().finished
            try:
                await actor.ready.options(max_task_retries=-1).remote()
                await actor.work.remote(myself, number, self._plan, peers)
            except (RayActorError, RayTaskError) as error:
                self._dispatcher.worker_lost(number)
                losses = 1 if self._dispatcher.progress().finished > finished_before else losses + 1
                if losses >= _LOSSES_WITHOUT_PROGRESS:
                    self._dispatcher.stop(Stop(f"a worker keeps failing: {last_line(error)}"))


def start_workers(count: int) -> list[Any]:
    return [ray.remote(num_cpus=_WORKER_CPUS, max_restarts=-1)(EpisodeWorker).remote() for _ in range(count)]


def start_coordinator() -> Any:
    """On the driver's node, which is the head of a cluster and has the run folder."""
    node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    actor_class: Any = ray.remote(num_cpus=0, label_selector=node)(Coordinator)
    return actor_class.options(max_concurrency=_WAITING_CLAIMS).remote()
