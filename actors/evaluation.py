"""An evaluation from start to end: plan, hold the folders, run what is missing, summarise."""

import contextlib
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from viewseek.actors.session import RaySession
from viewseek.models.resolve import refuse_missing_key
from viewseek.planning.estimate import describe_estimate
from viewseek.planning.job import plan_job
from viewseek.planning.locations import is_submitted_job
from viewseek.planning.models import Cluster
from viewseek.plugins.definitions import Plugin
from viewseek.report.after_job import write_reports
from viewseek.results.run import Run
from viewseek.runs.held_run import HeldRun, holding, pending_work
from viewseek.runs.planned import PlannedJob
from viewseek.runs.progress import ProgressDisplay
from viewseek.schemas.errors import InputError, RunStoppedError
from viewseek.schemas.queries import QuerySet
from viewseek.schemas.settings import EvalSettings
from viewseek.schemas.work import JobEnding, Stop

_log = logging.getLogger(__name__)
_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Evaluation:
    runs: list[Run]
    stop: Stop | None
    report: str

    def raise_unless_complete(self) -> None:
        if self.stop and self.stop.is_input_error:
            raise InputError(self.stop.message)
        if all(run.metrics["complete"] for run in self.runs):
            return
        if self.stop:
            raise RunStoppedError(f"stopped: {self.stop.message.rstrip('.')}")
        failures = [
            f"{run.metrics['arm']} item {item_id}: {cause}"
            for run in self.runs
            for item_id, cause in run.manifest.failed.items()
        ]
        heading = f"{len(failures)} episode(s) failed and are not scored; run.json has the causes."
        advice = "To accept the run without them, add --skip-failed"
        raise RunStoppedError("\n".join([heading, *failures[:_FAILURES_SHOWN], advice]))


def evaluate(settings: EvalSettings, queries: QuerySet | None = None, plugins: Sequence[Plugin] = ()) -> Evaluation:
    """`queries` take the place of the settings' data."""
    job_id = uuid.uuid4().hex[:12]
    with contextlib.closing(RaySession()) as session:
        job = plan_job(settings, Cluster(session.has_gpu, session.gpu_nodes), queries, given_plugins=plugins)
        for model in job.plan.models:
            refuse_missing_key(model)
        if is_submitted_job():
            _log.info("Results go to %s", ", ".join(run.location for run in job.runs))
        with holding(job.runs, job_id, skip_failed=settings.skip_failed) as held:
            try:
                for run in (run for run in held if run.pending):
                    run.write_summary({})
                ending = _run_pending(job, held, job_id, session)
                results = [
                    run.write_summary(
                        {key.item_id: cause for key, cause in ending.failures.items() if key.run == index}
                    )
                    for index, run in enumerate(held)
                ]
                return Evaluation(results, ending.stop, write_reports(results, settings))
            except OSError as error:
                raise RunStoppedError(f"the run cannot go on: {error}") from error


def estimate(settings: EvalSettings) -> str:
    with contextlib.closing(RaySession()) as session:
        return describe_estimate(plan_job(settings, Cluster(session.has_gpu)))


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
