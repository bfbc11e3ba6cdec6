"""One sitting: practice, then the unfinished episodes, through the same loop and records as a model's."""

import asyncio
import contextlib
import itertools
import random
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace

from pydantic import SecretStr

from viewseek.planning.job import plan_job
from viewseek.planning.models import Cluster
from viewseek.planning.samples import RING_SAMPLE
from viewseek.play.desk import Desk
from viewseek.play.server import serving
from viewseek.results.run import Run
from viewseek.runs.dispatcher import Dispatcher
from viewseek.runs.held_run import HeldRun, holding, pending_work
from viewseek.runs.scene_runner import run_scenes
from viewseek.schemas.errors import InputError, RunStoppedError
from viewseek.schemas.models import PERSON, EndpointModel
from viewseek.schemas.ring import EXPLORER
from viewseek.schemas.settings import EvalSettings, Sampling
from viewseek.schemas.work import EpisodeKey, JobPlan, Stop, Work

_RULES = (
    "Cameras stand in a ring around a scene, and you see through one at a time. Things may be hidden from it. "
    "Move to a neighbouring camera with the arrow keys, and press an option's letter as soon as you have seen enough. "
    "Moving on your last turn counts as wrong."
)


def play(settings: EvalSettings, name: str, practice: int, port: int, announce: Callable[[str], None]) -> Run:
    """Returns when all is answered or on Ctrl-C, with every key so far stored."""
    person, job_id = EndpointModel(name, PERSON, "", SecretStr("")), uuid.uuid4().hex[:12]
    rules = {"arms": ("active",), "concurrency": 1, "sampling": Sampling(temperature=None)}

    @contextlib.contextmanager
    def held(own: EvalSettings) -> Iterator[tuple[JobPlan, HeldRun]]:
        job = plan_job(own.model_copy(update=rules), Cluster(), player=person)
        if len(job.runs) > 1:
            raise InputError(f"{own.data}: holds {len(job.runs)} files of Active questions; name one")
        with holding(job.runs, job_id, skip_failed=False) as [run]:
            yield job.plan, run

    async def sit(plan: JobPlan, run: HeldRun) -> None:
        desk, work = Desk(), pending_work([run])
        async with serving(desk, port) as url:
            announce(url)
            await desk.tell(_RULES)
            if practice and not run.folder.turns().num_rows:
                with (
                    tempfile.TemporaryDirectory() as scratch,
                    held(EvalSettings(data=RING_SAMPLE, out=scratch)) as (rehearsal, sample),
                ):
                    scenes = {own.item.question.scene_id for own in work.values()}
                    unseen = [
                        own for own in pending_work([sample]).items() if own[1].item.question.scene_id not in scenes
                    ]
                    if unseen:
                        await _episodes(desk, rehearsal, sample, dict(unseen[:practice]), job_id, is_practice=True)
                        await desk.tell("That was practice. From here on your answers count, and you get no feedback.")
            await _episodes(desk, plan, run, work, job_id, is_practice=False)
            desk.finish("All done, thank you. You can close this page.")

    with held(settings) as (plan, run):
        run.write_summary({})
        with contextlib.suppress(KeyboardInterrupt):
            if run.pending:
                asyncio.run(sit(plan, run))
        return run.write_summary({})


async def _episodes(
    desk: Desk, plan: JobPlan, run: HeldRun, work: dict[EpisodeKey, Work], job_id: str, *, is_practice: bool
) -> None:
    """One at a time and shuffled, since a person remembers a scene from one question to the next."""
    keys = sorted(work, key=lambda key: random.Random(key.item_id).random())
    chained = {key: replace(work[key], after=earlier) for earlier, key in itertools.pairwise([None, *keys]) if key}
    dispatcher = Dispatcher(plan, [run.folder], chained, job_id)

    def heading() -> dict[str, object]:
        progress, done = dispatcher.progress(), len(run.finished)
        place = f"{done + progress.finished + 1} of {done + len(keys)}"
        return {"title": f"Practice {place} ({progress.correct} right so far)" if is_practice else f"Question {place}"}

    desk.heading = heading
    worker = asyncio.create_task(run_scenes(dispatcher, 0, plan, {EXPLORER: desk}))
    ending = asyncio.ensure_future(dispatcher.ending())
    try:
        await asyncio.shield(ending)
    finally:
        if not ending.done():
            dispatcher.stop(Stop("interrupted", grace_s=0))
        ended = await ending
        worker.cancel()
    if ended.stop or ended.failures:
        raise RunStoppedError(ended.stop.message if ended.stop else next(iter(ended.failures.values())))
