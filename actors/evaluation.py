"""An evaluation from start to end: plan, hold the folders, run what is missing, summarise."""

import contextlib
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from viewseek.actors.session import RaySession
from viewseek.planning.job import plan_job
from viewseek.results.text import RunResult
from viewseek.runs.folder import RunFolder
from viewseek.runs.held_run import HeldRun, pending_work
from viewseek.runs.lease import Lease
from viewseek.runs.planned import PlannedJob, PlannedRun
from viewseek.runs.progress import ProgressDisplay
from viewseek.schemas.errors import InputError, RunStoppedError
from viewseek.schemas.queries import QuerySet
from viewseek.schemas.settings import EvalSettings
from viewseek.schemas.work import JobEnding, Stop

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    runs: list[RunResult]
    stop: Stop | None


def evaluate(settings: EvalSettings, queries: QuerySet | None = None) -> Evaluation:
    """`queries` take the place of the settings' data."""
    job_id = uuid.uuid4().hex[:12]
    with contextlib.ExitStack() as leases, contextlib.closing(RaySession()) as session:
        job = plan_job(settings, session.has_gpu, queries)
        # Every folder is checked before any is changed.
        held = [_hold(run, settings, job_id, leases) for run in job.runs]
        try:
            for run in held:
                if run.pending:
                    run.write_summary({})
            ending = _run_pending(job, held, job_id, session)
            results = []
            for index, run in enumerate(held):
                failures = {key.item_id: cause for key, cause in ending.failures.items() if key.run == index}
                results.append(RunResult(run.folder.location, *run.write_summary(failures)))
        except OSError as error:
            raise RunStoppedError(f"the run cannot go on: {error}") from error
        return Evaluation(results, ending.stop)


def _hold(run: PlannedRun, settings: EvalSettings, job_id: str, leases: contextlib.ExitStack) -> HeldRun:
    folder = RunFolder(run.location)
    try:
        folder.refuse_foreign_files()
        lease = Lease(folder.store, job_id)
        lease.acquire()
    except OSError as error:
        raise InputError(f"{run.location}: cannot be used as a run folder ({error.strerror or error})") from error
    leases.callback(lease.release)
    return HeldRun(run, folder, lease, skip_failed=settings.skip_failed)


def _run_pending(job: PlannedJob, held: Sequence[HeldRun], job_id: str, session: RaySession) -> JobEnding:
    work = pending_work(held)
    finished = [row for run in held for row in run.finished]
    if finished:
        _log.info("Resuming: %d episodes are finished, %d to go", len(finished), len(work))
    if not work:
        return JobEnding(None, {})
    session.start()
    from viewseek.actors.job import run_episodes

    with contextlib.closing(ProgressDisplay(len(work), [row["correct"] for row in finished])) as display:
        return run_episodes(job, work, job_id, session, display.show)
