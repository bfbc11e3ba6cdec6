"""An episode worker's logic: take scenes and run their episodes concurrently."""

import asyncio
import contextlib
import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from viewseek.images.decode import UnreadableImageError
from viewseek.images.frames import FrameThread
from viewseek.models.failures import OutageError, QuotaError, RejectedError, SetupError
from viewseek.runs.episode_calls import EpisodeCalls
from viewseek.runs.head import Head
from viewseek.runs.link import Coordination, CoordinatorLink, JobEndedError
from viewseek.runs.responder import Responder
from viewseek.runs.ring_host import RingHost
from viewseek.runs.stragglers import Stragglers
from viewseek.schemas.errors import InputError, RunStoppedError
from viewseek.schemas.scene import StoredImage
from viewseek.schemas.work import Assignment, EpisodeFailure, JobPlan, Outcome, RunPlan, Stop

if TYPE_CHECKING:
    from viewseek.collaboration.stage import Rendering


class _Host(Protocol):
    async def play(self, assignment: Assignment, plan: RunPlan, calls: EpisodeCalls) -> Outcome: ...


async def run_scenes(
    coordinator: Coordination,
    worker: int,
    job: JobPlan,
    responders_by_role: Mapping[str, Responder],
    renderer: "Rendering | None" = None,
    head: Head | None = None,
) -> None:
    fetch = (lambda path: head.read(StoredImage(path))) if head else None
    seniorities = itertools.count()
    with contextlib.closing(FrameThread(fetch)) as frame_thread:
        hosts: dict[str, _Host] = {"ring": RingHost(frame_thread)}
        if renderer is not None:
            from viewseek.runs.scan_host import ScanHost

            hosts["3d"] = ScanHost(renderer, job.calls, head)
        async with asyncio.TaskGroup() as tasks:
            link = CoordinatorLink(coordinator, worker, tasks, is_busy=lambda: frame_thread.backlog > 2)
            stragglers = Stragglers(job.calls.straggler_s, lambda: link.has_backlog)
            while assignments := await coordinator.lease(worker):
                for assignment in assignments:
                    calls = EpisodeCalls(assignment, job, responders_by_role, link, stragglers, next(seniorities))
                    plan = job.runs[assignment.key.run]
                    tasks.create_task(_run_episode(hosts[plan.family], assignment, plan, calls, link))


async def _run_episode(
    host: _Host, assignment: Assignment, plan: RunPlan, calls: EpisodeCalls, link: CoordinatorLink
) -> None:
    key = assignment.key
    try:
        link.end_episode(key, await host.play(assignment, plan, calls))
    except JobEndedError:
        pass
    except (SetupError, QuotaError) as error:
        link.stop_job(Stop(str(error), is_input_error=isinstance(error, SetupError)))
    except OutageError as error:
        link.end_episode(key, EpisodeFailure(str(error), outage_s=calls.outage_s))
    except (RejectedError, UnreadableImageError, InputError, RunStoppedError) as error:
        link.end_episode(key, EpisodeFailure(str(error), was_rejected=isinstance(error, RejectedError)))
    except Exception as error:  # a fault in one episode must not end the others
        link.end_episode(key, EpisodeFailure(f"{type(error).__name__}: {error}"))
