"""Driving a planned job's unfinished episodes on Ray."""

import contextlib
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray.exceptions import RayError

from viewseek.actors.coordinator import start_coordinator, start_workers
from viewseek.runs.planning import PlannedJob
from viewseek.schemas.models import ServedModel
from viewseek.schemas.ring import RingItem
from viewseek.schemas.work import EpisodeKey, JobEnding, Progress, Stop

_log = logging.getLogger(__name__)
_CALLS_PER_WORKER = 8
_MAX_WORKERS = 32
_PROGRESS_INTERVAL_S = 0.25


def run_episodes(
    job: PlannedJob,
    items: Mapping[EpisodeKey, RingItem],
    job_id: str,
    cpu_count: int,
    show: Callable[[Progress], None],
) -> JobEnding:
    scene_count = len({item.question.scene_id for item in items.values()})
    worker_count = max(
        1, min(scene_count, cpu_count, math.ceil(job.plan.concurrency / _CALLS_PER_WORKER), _MAX_WORKERS)
    )
    with contextlib.ExitStack() as cleanup:
        coordinator, workers = start_coordinator(), start_workers(worker_count)
        for actor in (coordinator, *workers):
            cleanup.callback(ray.kill, actor)
        try:
            handles = _serve_models(job, job_id, cleanup)
            locations = [run.location for run in job.runs]
            ray.get(coordinator.open.remote(job.plan, locations, items, job.frame_digests, job_id))
            return _follow(coordinator, coordinator.run.remote(workers, handles), show)
        except RayError as error:
            return JobEnding(Stop(f"Ray failed: {str(error).strip().splitlines()[-1]}"), {})


def _serve_models(job: PlannedJob, job_id: str, cleanup: contextlib.ExitStack) -> dict[str, Any]:
    handles: dict[str, Any] = {}
    for role, spec in job.plan.models_by_role.items():
        if isinstance(spec, ServedModel):
            from viewseek.serving.deploy import deployed_model

            twin = next((other for other in handles if job.plan.models_by_role[other] == spec), None)
            if twin is None:
                _log.info("Loading %s on %s (downloaded on first use)", spec.name, spec.engine.device)
            handles[role] = (
                handles[twin] if twin else cleanup.enter_context(deployed_model(spec, f"viewseek-{job_id}-{role}"))
            )
    return handles


def _follow(coordinator: Any, ending: Any, show: Callable[[Progress], None]) -> JobEnding:
    stop = Stop("interrupted")
    while True:
        try:
            ended, _ = ray.wait([ending], timeout=_PROGRESS_INTERVAL_S)
            show(ray.get(coordinator.progress.remote()))
            if ended:
                result: JobEnding = ray.get(ending)
                return result
        except KeyboardInterrupt:
            if stop.grace_s:
                _log.info("Stopping: calls in flight get %g s to be stored. Ctrl-C again skips that.", stop.grace_s)
            coordinator.stop.remote(stop)
            stop = Stop("interrupted", grace_s=0)
