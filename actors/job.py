"""Driving a planned job's unfinished episodes on Ray."""

import contextlib
import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import ray
from cachetools.func import ttl_cache
from ray.exceptions import RayError

from viewseek.actors.coordinator import start_coordinator, start_workers
from viewseek.actors.session import RaySession
from viewseek.runs.dispatcher import LOADING_NOTE
from viewseek.runs.planning import PlannedJob
from viewseek.schemas.errors import last_line
from viewseek.schemas.models import ServedModel
from viewseek.schemas.ring import RingItem
from viewseek.schemas.work import EpisodeKey, JobEnding, JobPlan, Progress, Stop

_log = logging.getLogger(__name__)
_CALLS_PER_WORKER = 8
_MAX_WORKERS = 32
_PROGRESS_INTERVAL_S = 0.25


def run_episodes(
    job: PlannedJob,
    items: Mapping[EpisodeKey, RingItem],
    job_id: str,
    session: RaySession,
    show: Callable[[Progress], None],
) -> JobEnding:
    scene_count = len({item.question.scene_id for item in items.values()})
    worker_count = max(
        1, min(scene_count, session.cpu_count(), math.ceil(job.plan.concurrency / _CALLS_PER_WORKER), _MAX_WORKERS)
    )
    with contextlib.ExitStack() as cleanup:
        coordinator, workers = start_coordinator(), start_workers(worker_count)
        for actor in (coordinator, *workers):
            cleanup.callback(ray.kill, actor)
        try:
            handles = _serve_models(job.plan, job_id, session, cleanup)
            show = _noting_reloads(show, handles) if handles else show
            locations = [run.location for run in job.runs]
            ray.get(coordinator.open.remote(job.plan, locations, items, job.frame_digests, job_id))
            return _follow(coordinator, coordinator.run.remote(workers, handles), show)
        except RayError as error:
            return JobEnding(Stop(f"Ray failed: {last_line(error)}"), {})


def _serve_models(job: JobPlan, job_id: str, session: RaySession, cleanup: contextlib.ExitStack) -> dict[str, Any]:
    served = {role: model for role, model in job.models_by_role.items() if isinstance(model, ServedModel)}
    if not served:
        return {}
    from viewseek.serving.deploy import models_for_evaluation

    deployment = models_for_evaluation(
        list(served.values()), job_id, job.calls.load_wait_s, is_cluster_shared=not session.is_private
    )
    return dict(zip(served, cleanup.enter_context(deployment), strict=True))


def _noting_reloads(show: Callable[[Progress], None], handles: Mapping[str, Any]) -> Callable[[Progress], None]:
    """A lost replica stalls its calls without failing them."""
    from viewseek.serving.applications import is_waiting_for_replicas

    is_loading = ttl_cache(ttl=2)(lambda: any(is_waiting_for_replicas(handle.app_name) for handle in handles.values()))
    return lambda progress: show(replace(progress, note=LOADING_NOTE) if is_loading() else progress)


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
