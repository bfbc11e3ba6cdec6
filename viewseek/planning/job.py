"""From a user's settings to a checked plan. No run folder is written and no model is called."""

import functools
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import viewseek
from viewseek.models.prices import full_name, load_prices, price_of
from viewseek.models.secrets import public_url
from viewseek.planning import presets
from viewseek.planning.draft import Draft
from viewseek.planning.locations import run_locations
from viewseek.planning.models import Cluster, RoleModels, takes_video
from viewseek.planning.own_benchmarks import with_benchmark_read
from viewseek.planning.remote_data import with_local_data
from viewseek.planning.ring import RingDrafter
from viewseek.planning.samples import with_sample
from viewseek.planning.study import Variant, variants
from viewseek.plugins.definitions import Plugin
from viewseek.plugins.loading import Plugins
from viewseek.queries.reader import find_queries
from viewseek.runs.identity import run_identity
from viewseek.runs.planned import PlannedJob, PlannedRun
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import Invocation, Manifest
from viewseek.schemas.models import EndpointModel, ModelSpec, ServedModel
from viewseek.schemas.queries import QuerySet
from viewseek.schemas.ring import EXPLORER, JUDGE
from viewseek.schemas.settings import EvalSettings, Price
from viewseek.schemas.work import EpisodeKey, JobPlan, RunPlan, Work

_log = logging.getLogger(__name__)
_ENDPOINT_CONCURRENCY = 16
_ROUTING_HEADROOM = 1.5  # episodes stay with their histories, so without a queue some replicas would run short
_Planned = list[tuple[Draft, RunPlan]]


def plan_job(
    study: EvalSettings,
    cluster: Cluster,
    queries: QuerySet | None = None,
    player: ModelSpec | None = None,
    given_plugins: Sequence[Plugin] = (),
) -> PlannedJob:
    """`queries` take the place of the study's data, and `player` of its model."""
    if queries is None and not any(variant.settings.data for variant in variants(study)):
        if study.benchmark:
            raise InputError(f"the benchmark '{study.benchmark}' needs DATA to read")
        study = with_sample(study)
    plugins = Plugins(study.plugins, given_plugins)
    drafts, metrics = list(_drafts(variants(study), queries, plugins)), tuple(plugins.of_kind("metric").values())
    if not any(draft.selected for draft in drafts):
        raise InputError(f"{study.data}: no item is left to run; `viewseek check` lists what is wrong")
    models, prices = RoleModels(study, cluster, drafts), load_prices(Path(study.prices) if study.prices else None)
    planned = [(own, _run_plan(own, {EXPLORER: player} if player else models.of(own), prices)) for own in drafts]
    planned = _marking_shared(_distinct([(draft, plan) for draft, plan in planned if _can_run(draft, plan)]))
    plans = tuple(plan for _, plan in planned)
    if study.max_cost:
        _refuse_unknown_prices(plans)
    tested = [model for plan in plans for role, model in plan.models_by_role.items() if role != JUDGE]
    concurrency = study.concurrency or max(map(_default_concurrency, tested), default=_ENDPOINT_CONCURRENCY)
    manifests = [_manifest(draft, plan, concurrency) for draft, plan in planned]
    locations = run_locations(study.out, manifests)
    [(commonest, uses)] = Counter(locations).most_common(1)
    if uses > 1:
        raise InputError(f"{uses} runs of the study would share {commonest}; give each entry of `models` a `label`")
    runs = [
        PlannedRun(
            locations[index], manifests[index], _linked(index, [own for own, _ in planned]), draft.score, metrics
        )
        for index, (draft, _) in enumerate(planned)
    ]
    return PlannedJob(JobPlan(plans, concurrency, study.calls, study.renderer, study.max_cost), tuple(runs))


def _drafts(runs: Sequence[Variant], given: QuerySet | None, plugins: Plugins) -> Iterator[Draft]:
    ring, scans, find = RingDrafter(plugins.of_kind("arm")), None, functools.cache(find_queries)
    for run in runs:
        variant = replace(
            run, settings=with_benchmark_read(with_local_data(run.settings), plugins.of_kind("benchmark"))
        )
        data = Path(str(variant.settings.data)).expanduser()
        if query_sets := [given] if given else find(data):
            from viewseek.planning.scans import ScanDrafter  # seconds to import

            scans = scans or ScanDrafter()
            yield from scans.drafts(variant, query_sets)
        else:
            yield from ring.drafts(variant, data)


def _run_plan(draft: Draft, models: dict[str, ModelSpec], prices: Mapping[str, Price]) -> RunPlan:
    settings = draft.variant.settings
    sampling = {
        role: presets.default_sampling(model) if role == JUDGE else presets.sampling_for(settings, model, draft.setting)
        for role, model in models.items()
    }
    images = presets.image_preparation_for(settings, next(iter(models.values()), None), draft.setting)
    priced = {role: price for role, model in models.items() if (price := price_of(model, prices))}
    return RunPlan(
        draft.arm,
        draft.rules,
        images,
        models,
        sampling,
        settings.logprobs,
        draft.variant.repeat,
        priced,
        arm_code=draft.arm_code,
    )


def _can_run(draft: Draft, plan: RunPlan) -> bool:
    if not draft.needs_video or takes_video(model := plan.models_by_role[EXPLORER]):
        return True
    if draft.arm in draft.variant.settings.arms:
        raise InputError(
            f"{model.name} takes no video here; the {draft.arm} arm needs vLLM, Gemini or an endpoint that does"
        )
    _log.info("The %s arm is left out, since %s takes no video here", draft.arm, model.name)
    return False


def _distinct(planned: _Planned) -> _Planned:
    """An arm that uses no model is the same run for all of a study's."""
    keys = [
        (draft.file, draft.arm, plan.repeat) if not draft.roles else index
        for index, (draft, plan) in enumerate(planned)
    ]
    return [own for index, own in enumerate(planned) if keys.index(keys[index]) == index]


def _marking_shared(planned: _Planned) -> _Planned:
    """Sharing costs a message a call, so only runs that begin alike ask for it."""
    openings = [
        {repr([model, plan.repeat, draft.prompts.get(name)]) for model in plan.models_by_role.values()}
        for draft, plan in planned
        for name in [next(iter(draft.prompts), "")]
    ]
    uses = Counter(opening for own in openings for opening in own)
    return [
        (draft, replace(plan, shares_calls=any(uses[opening] > 1 for opening in own)))
        for (draft, plan), own in zip(planned, openings, strict=True)
    ]


def _refuse_unknown_prices(plans: Sequence[RunPlan]) -> None:
    for plan in plans:
        for role, model in plan.models_by_role.items():
            if isinstance(model, EndpointModel) and role not in plan.prices_by_role:
                entry = f"{full_name(model)}: {{input: 1.25, output: 10}}"
                raise InputError(
                    f"--max-cost needs a price for {model.name}; pass --prices FILE with a line like `{entry}`"
                )


def _manifest(draft: Draft, plan: RunPlan, concurrency: int) -> Manifest:
    settings, model = draft.variant.settings, next(iter(plan.models_by_role.values()), None)
    invocation = Invocation(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        code_version=viewseek.__version__,
        data=str(draft.file.absolute()),
        image_folders=[
            str(Path(own).expanduser().absolute()) for own in (settings.data, *settings.allow_files_under) if own
        ],
        scenes=str(draft.scenes) if draft.scenes else None,
        boxes=str(Path(settings.boxes).expanduser().absolute()) if settings.boxes else None,
        endpoint=public_url(model.base_url) if isinstance(model, EndpointModel) and model.base_url else None,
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
        warnings=[draft.warning] if draft.warning else [],
        items=draft.digests,
    )


def _linked(run: int, drafts: Sequence[Draft]) -> dict[str, Work]:
    draft, earlier_run, follows = drafts[run], run, drafts[run].follows
    if draft.follows_arm:
        wanted = (draft.variant, draft.file, draft.follows_arm)
        earlier_run = [(own.variant, own.file, own.arm) for own in drafts].index(wanted)
        follows = {item_id: item_id for item_id in draft.selected}
    return {
        item_id: replace(work, after=EpisodeKey(earlier_run, follows[item_id])) if item_id in follows else work
        for item_id, work in draft.selected.items()
    }


def _default_concurrency(model: ModelSpec) -> int:
    if isinstance(model, EndpointModel):
        return _ENDPOINT_CONCURRENCY
    batch, replicas = model.engine.max_batch or 1, model.engine.max_replicas or 1
    return batch if replicas == 1 else round(_ROUTING_HEADROOM * batch * replicas)
