"""Running applications on Ray Serve for as long as a job needs them, and no longer."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.schema import LoggingConfig

from viewseek.schemas.errors import InputError, RunStoppedError, last_line
from viewseek.serving.nodes import on_this_node

_log = logging.getLogger(__name__)
QUIET = LoggingConfig(log_level="WARNING", enable_access_log=False)
_POLL_S, _NEWS_S = 0.25, 30.0


class _Lifeline:
    """Belongs to the job, so Ray ends it when the job ends, however it does."""

    async def hold(self) -> None:
        await asyncio.Event().wait()


class _Janitor:
    """Outlives the job, as Serve's applications do, in order to delete them."""

    def watch(self, lifeline: Any, names: Sequence[str]) -> None:
        """Returns at once: a call that the job still waited for would be cancelled with the job."""
        myself = ray.get_runtime_context().current_actor
        threading.Thread(target=_delete_after, args=(lifeline, names, myself), daemon=True).start()


def _delete_after(lifeline: Any, names: Sequence[str], janitor: Any) -> None:
    try:
        with contextlib.suppress(RayError):
            ray.get(lifeline.hold.remote())
        for name in names:
            serve.delete(name)
    finally:
        ray.kill(janitor)


@contextlib.contextmanager
def running(applications: Mapping[str, Any], *, is_cluster_shared: bool) -> Iterator[dict[str, Any]]:
    """Yields their handles at once, before they are ready. They get no HTTP route."""
    if not applications:
        yield {}
        return
    _quieten()
    serve.start(proxy_location="Disabled", logging_config=QUIET)
    with contextlib.ExitStack() as cleanup:
        if is_cluster_shared:  # a private Ray goes as a whole
            lifeline: Any = ray.remote(num_cpus=0, **on_this_node())(_Lifeline).remote()
            janitor_class: Any = ray.remote(num_cpus=0, **on_this_node())(_Janitor)
            janitor = janitor_class.options(lifetime="detached").remote()
            ray.get(janitor.watch.remote(lifeline, list(applications)))
            cleanup.callback(ray.kill, janitor)
            for name in applications:
                cleanup.callback(serve.delete, name)
        targets = [serve.RunTarget(application, name, route_prefix=None) for name, application in applications.items()]
        handles = serve.run_many(targets, wait_for_applications_running=False)
        for handle in handles:
            cleanup.callback(handle.shutdown)  # its threads would outlive Ray
        yield dict(zip(applications, handles, strict=True))


def wait_until_ready(labels_by_name: Mapping[str, str], longest_s: float) -> None:
    started = last_news = time.monotonic()
    while True:
        statuses = serve.status().applications
        for name, label in labels_by_name.items():
            if name not in statuses:
                raise RunStoppedError(f"{label} was stopped while it loaded")
            if statuses[name].status == "DEPLOY_FAILED":
                causes = [deployment.message for deployment in statuses[name].deployments.values()]
                raise InputError(f"{label} cannot be loaded: {last_line(''.join(causes) or statuses[name].message)}")
        waiting = ", ".join(label for name, label in labels_by_name.items() if not _has_replicas(statuses[name]))
        if not waiting:
            return
        now = time.monotonic()
        if now - started > longest_s:
            raise RunStoppedError(f"{waiting} did not load within {longest_s:g} s; are its GPUs taken by another job?")
        if now - last_news > _NEWS_S:
            last_news = now
            _log.info("Still waiting for %s to get a node and load (%.0f s)", waiting, now - started)
        time.sleep(_POLL_S)


def find_application(prefix: str) -> Any | None:
    """The handle of one that somebody else runs."""
    _quieten()
    for name, status in serve.status().applications.items():
        if name.startswith(prefix) and status.status not in ("DELETING", "DEPLOY_FAILED"):
            return serve.get_app_handle(name)
    return None


def is_waiting_for_replicas(name: str) -> bool:
    status = serve.status().applications.get(name)
    return status is not None and status.status != "DEPLOY_FAILED" and not _has_replicas(status)


def _has_replicas(status: Any) -> bool:
    deployments = status.deployments.values()
    return bool(deployments) and all(deployment.replica_states.get("RUNNING") for deployment in deployments)


def _quieten() -> None:
    for name in ("ray.serve", "ray.llm"):
        logging.getLogger(name).setLevel(logging.ERROR)
