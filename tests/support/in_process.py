"""A whole job without Ray: the same dispatcher and workers, as tasks of one event loop."""

import asyncio

from viewseek.models.endpoint import EndpointClient
from viewseek.runs.dispatcher import Dispatcher
from viewseek.runs.folder import RunFolder
from viewseek.runs.scene_runner import run_scenes


async def _run(job, items, job_id):
    folders = [RunFolder(run.location) for run in job.runs]
    dispatcher = Dispatcher(job.plan, folders, items, job.frame_digests, job_id)
    models = {role: EndpointClient(spec, job.plan.calls.timeout_s) for role, spec in job.plan.models_by_role.items()}
    workers = [asyncio.create_task(run_scenes(dispatcher, number, job.plan, models)) for number in range(2)]
    ending = await dispatcher.ending()
    for worker in workers:
        worker.cancel()
    await asyncio.gather(*workers, return_exceptions=True)
    for model in models.values():
        await model.close()
    return ending


def run_episodes(job, items, job_id, session, show):
    return asyncio.run(_run(job, items, job_id))
