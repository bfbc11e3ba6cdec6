"""The actor that hosts episodes."""

from collections.abc import Mapping
from typing import Any

from viewseek.runs.scene_runner import run_scenes
from viewseek.schemas.chat import ChatModel
from viewseek.schemas.models import EndpointModel, ModelSpec
from viewseek.schemas.work import Assignment, JobPlan, WorkerReport


class _RemoteCoordinator:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    async def lease(self, worker: int) -> list[Assignment]:
        return list(await self._actor.lease.remote(worker))

    async def admit(self, worker: int, wanted: int) -> int:
        return int(await self._actor.admit.remote(worker, wanted))

    async def report(self, worker: int, report: WorkerReport) -> None:
        await self._actor.report.remote(worker, report)


class EpisodeWorker:
    async def ready(self) -> None:
        """Returns once the actor is up, after a start or a restart."""

    async def work(self, coordinator: Any, worker: int, job: JobPlan, handles_by_role: Mapping[str, Any]) -> None:
        models = {
            role: _connect(spec, handles_by_role.get(role), job.calls.timeout_s)
            for role, spec in job.models_by_role.items()
        }
        try:
            await run_scenes(_RemoteCoordinator(coordinator), worker, job, models)
        finally:
            for model in models.values():
                await model.close()


def _connect(spec: ModelSpec, handle: Any, timeout_s: float) -> ChatModel:
    # Each client's libraries take a second to import, and most jobs need only one of them.
    if isinstance(spec, EndpointModel):
        from viewseek.models.endpoint import EndpointClient

        return EndpointClient(spec, timeout_s)
    from viewseek.serving.model_client import ServedModelClient

    return ServedModelClient(spec, handle, timeout_s)
