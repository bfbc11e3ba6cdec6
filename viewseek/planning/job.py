"""From a user's settings to a checked plan. No run folder is written and no model is called."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import viewseek
from viewseek.models.secrets import public_url
from viewseek.planning import presets
from viewseek.planning.draft import Draft
from viewseek.planning.locations import run_locations
from viewseek.planning.models import RoleModels
from viewseek.planning.ring import RingDrafter
from viewseek.planning.samples import with_sample
from viewseek.planning.study import Variant, variants
from viewseek.queries.reader import find_queries
from viewseek.runs.identity import run_identity
from viewseek.runs.planned import PlannedJob, PlannedRun
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import Invocation, Manifest
from viewseek.schemas.models import EndpointModel, ModelSpec, ServedModel
from viewseek.schemas.queries import QuerySet
from viewseek.schemas.ring import JUDGE
from viewseek.schemas.settings import EvalSettings
from viewseek.schemas.work import EpisodeKey, JobPlan, RunPlan, Work

_ENDPOINT_CONCURRENCY = 16


def plan_job(study: EvalSettings, cluster_has_gpu: Callable[[], bool], queries: QuerySet | None = None) -> PlannedJob:
    if queries is None and not any(variant.settings.data for variant in variants(study)):
        study = with_sample(study)
    drafts = list(_drafts(variants(study), queries))
    if not any(draft.selected for draft in drafts):
        raise InputError(f"{study.data}: no item is left to run; `viewseek check` lists what is wrong")
    models = RoleModels(study, cluster_has_gpu, max(1, *(most for own in drafts for most in own.most_images.values())))
    plans = [_run_plan(draft, models.of(draft)) for draft in drafts]
    tested = [model for plan in plans for role, model in plan.models_by_role.items() if role != JUDGE]
    concurrency = study.concurrency or max(map(_default_concurrency, tested), default=_ENDPOINT_CONCURRENCY)
    manifests = [_manifest(draft, plan, concurrency) for draft, plan in zip(drafts, plans, strict=True)]
    locations = run_locations(study.out, manifests)
    [(commonest, uses)] = Counter(locations).most_common(1)
    if uses > 1:
        raise InputError(f"{uses} runs of the study would share {commonest}; give each entry of `models` a `label`")
    runs = [
        PlannedRun(locations[index], manifests[index], _linked(draft, index), draft.score)
        for index, draft in enumerate(drafts)
    ]
    return PlannedJob(JobPlan(tuple(plans), concurrency, study.calls, study.renderer), tuple(runs))


def _drafts(runs: Sequence[Variant], given: QuerySet | None) -> Iterator[Draft]:
    ring, scans, find = RingDrafter(), None, functools.cache(find_queries)
    for variant in runs:
        data = Path(str(variant.settings.data)).expanduser()
        if query_sets := [given] if given else find(data):
            from viewseek.planning.scans import ScanDrafter  # seconds to import

            scans = scans or ScanDrafter()
            yield from scans.drafts(variant, query_sets)
        else:
            yield from ring.drafts(variant, data)


def _run_plan(draft: Draft, models: dict[str, ModelSpec]) -> RunPlan:
    settings = draft.variant.settings
    sampling = {
        role: presets.default_sampling(model) if role == JUDGE else presets.sampling_for(settings, model, draft.setting)
        for role, model in models.items()
    }
    images = presets.image_preparation_for(settings, next(iter(models.values()), None), draft.setting)
    return RunPlan(draft.arm, draft.rules, images, models, sampling, settings.logprobs, draft.variant.repeat)


def _manifest(draft: Draft, plan: RunPlan, concurrency: int) -> Manifest:
    settings, model = draft.variant.settings, next(iter(plan.models_by_role.values()), None)
    invocation = Invocation(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        code_version=viewseek.__version__,
        data=str(draft.file.absolute()),
        scenes=str(draft.scenes) if draft.scenes else None,
        boxes=str(Path(settings.boxes).expanduser().absolute()) if settings.boxes else None,
        endpoint=public_url(model.base_url) if isinstance(model, EndpointModel) else None,
        device=model.engine.device if isinstance(model, ServedModel) else None,
        concurrency=concurrency,
        limit=settings.limit,
    )
    return Manifest(
        family=plan.family,
        varied=draft.variant.varied,
        identity=run_identity(plan, draft.prompts, draft.identity),
        prompts=draft.prompts,
        invocations=[invocation],
        skipped=draft.skipped,
        items=draft.digests,
    )


def _linked(draft: Draft, run: int) -> dict[str, Work]:
    return {
        item_id: replace(work, after=EpisodeKey(run, draft.follows[item_id])) if item_id in draft.follows else work
        for item_id, work in draft.selected.items()
    }


def _default_concurrency(model: ModelSpec) -> int:
    if isinstance(model, EndpointModel):
        return _ENDPOINT_CONCURRENCY
    return (model.engine.max_batch or 1) * (model.engine.max_replicas or 1)
