"""An episode worker's logic: take scenes and run their episodes concurrently."""

import asyncio
import contextlib
import itertools
from collections.abc import Mapping

from viewseek.images.decode import UnreadableImageError
from viewseek.images.frames import FrameThread, SceneFrames
from viewseek.models.failures import OutageError, QuotaError, RejectedError, SetupError
from viewseek.ring.arms import find_arm
from viewseek.runs.episode_context import EpisodeContext
from viewseek.runs.link import Coordination, CoordinatorLink, JobEndedError
from viewseek.schemas.chat import ChatModel
from viewseek.schemas.errors import RunStoppedError
from viewseek.schemas.work import Assignment, EpisodeFailure, JobPlan, Stop


async def run_scenes(
    coordinator: Coordination, worker: int, job: JobPlan, models_by_role: Mapping[str, ChatModel]
) -> None:
    seniorities = itertools.count()
    with contextlib.closing(FrameThread()) as frame_thread:
        async with asyncio.TaskGroup() as tasks:
            link = CoordinatorLink(coordinator, worker, tasks, is_busy=lambda: frame_thread.backlog > 2)
            while assignments := await coordinator.lease(worker):
                frames = SceneFrames(frame_thread)  # freed with the scene's last episode
                for assignment in assignments:
                    context = EpisodeContext(assignment, job, models_by_role, frames, link, next(seniorities))
                    tasks.create_task(_run_episode(assignment, job, context, link))


async def _run_episode(assignment: Assignment, job: JobPlan, context: EpisodeContext, link: CoordinatorLink) -> None:
    plan, key = job.runs[assignment.key.run], assignment.key
    try:
        link.end_episode(key, await find_arm(plan.arm).episode(assignment.question, plan.rules, context))
    except JobEndedError:
        pass
    except (SetupError, QuotaError) as error:
        link.stop_job(Stop(str(error), is_input_error=isinstance(error, SetupError)))
    except OutageError as error:
        link.end_episode(key, EpisodeFailure(str(error), outage_s=context.outage_s))
    except (RejectedError, UnreadableImageError, RunStoppedError) as error:
        link.end_episode(key, EpisodeFailure(str(error), was_rejected=isinstance(error, RejectedError)))
    except Exception as error:  # a fault in one episode must not end the others
        link.end_episode(key, EpisodeFailure(f"{type(error).__name__}: {error}"))
