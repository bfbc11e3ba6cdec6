"""Driving a planned job's unfinished episodes on Ray."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import ray
from cachetools.func import ttl_cache
from ray.exceptions import RayError

from viewseek.actors.agents import start_agents
from viewseek.actors.coordinator import start_coordinator
from viewseek.actors.episode_worker import Peers
from viewseek.actors.session import RaySession
from viewseek.actors.worker_pool import start_worker_here
from viewseek.runs.dispatcher import LOADING_NOTE
from viewseek.runs.planned import PlannedJob
from viewseek.runs.store import storage_credentials
from viewseek.schemas.errors import InputError, last_line
from viewseek.schemas.models import ServedModel
from viewseek.schemas.work import Deployed, EpisodeKey, JobEnding, JobPlan, Progress, Stop, Work

_log = logging.getLogger(__name__)
_PROGRESS_INTERVAL_S = 0.25


def run_episodes(
    job: PlannedJob,
    work: Mapping[EpisodeKey, Work],
    job_id: str,
    session: RaySession,
    show: Callable[[Progress], None],
) -> JobEnding:
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(ray.kill, coordinator := start_coordinator())
        cleanup.callback(ray.kill, worker := start_worker_here())  # it starts up while the coordinator does
        try:
            deployed = _deploy(job.plan, job_id, session, cleanup)
            agents = start_agents(job.plan, deployed)
            for actor in itertools.chain(*agents.values()):
                cleanup.callback(ray.kill, actor)
            handles = [handle for handle in deployed.models if handle is not None]
            show = _noting_reloads(show, handles) if handles else show
            ray.get(
                coordinator.open.remote(
                    job.plan, [run.location for run in job.runs], work, job_id, storage_credentials()
                )
            )
            return _follow(coordinator, coordinator.run.remote(worker, Peers(deployed, agents)), show)
        except RayError as error:
            return JobEnding(Stop(f"Ray failed: {last_line(error)}"), {})


def _deploy(job: JobPlan, job_id: str, session: RaySession, cleanup: contextlib.ExitStack) -> Deployed:
    if not job.has_agents and not any(isinstance(model, ServedModel) for model in job.models):
        return Deployed([None] * len(job.models))
    from viewseek.serving.deploy import deployed_for_job

    deployed = cleanup.enter_context(deployed_for_job(job, job_id, is_cluster_shared=not session.is_private))
    if deployed.renderer is not None:
        status = deployed.renderer.status.remote().result()
        if isinstance(status, InputError):
            raise status
        _log.info("Rendering with %s", status.device)
    return deployed


def _noting_reloads(show: Callable[[Progress], None], handles: Sequence[Any]) -> Callable[[Progress], None]:
    """A lost replica stalls its calls without failing them."""
    from viewseek.serving.applications import is_waiting_for_replicas

    is_loading = ttl_cache(ttl=2)(lambda: any(is_waiting_for_replicas(handle.app_name) for handle in handles))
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
