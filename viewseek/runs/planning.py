"""From a user's settings to a checked plan. Nothing is written and no model is called."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from viewseek.models.models_file import load_service_settings, served_names
from viewseek.models.providers import PROVIDERS
from viewseek.models.resolve import ModelResolver
from viewseek.ring.arms import find_arm
from viewseek.ring.check import causes_by_item, check_ring_files, describe_problems
from viewseek.ring.episodes import EXPLORER, JUDGE
from viewseek.ring.prompts import load_prompts
from viewseek.ring.reader import read_ring_data
from viewseek.runs import presets
from viewseek.runs.locations import run_locations
from viewseek.schemas.errors import InputError
from viewseek.schemas.models import EndpointModel, ModelSpec, ServedModel
from viewseek.schemas.ring import Problem, RingFile, RingItem, RingRules
from viewseek.schemas.settings import EngineSettings, EvalSettings
from viewseek.schemas.work import JobPlan, RunPlan

_log = logging.getLogger(__name__)
_SAMPLE = Path(__file__).parents[1] / "sample"
_ENDPOINT_CONCURRENCY = 16


@dataclass(frozen=True)
class PlannedRun:
    plan: RunPlan
    location: str
    data_file: Path
    items: tuple[RingItem, ...]  # every readable record of the arm's setting
    selected: tuple[RingItem, ...]  # those within the limit that can be run
    skipped: dict[str, str]


@dataclass(frozen=True)
class PlannedJob:
    plan: JobPlan
    runs: tuple[PlannedRun, ...]
    frame_digests: dict[Path, str]


def plan_job(settings: EvalSettings, cluster_has_gpu: Callable[[], bool]) -> PlannedJob:
    if settings.data is None:
        _log.info("No data was named, so the built-in sample runs")
        settings = settings.model_copy(update={"data": str(_SAMPLE)})
    prompts = load_prompts(Path(settings.prompts) if settings.prompts else None)
    rules = RingRules(
        prompts, settings.max_turns, presets.reply_rule_for(settings), settings.judge is not None, settings.constrain
    )
    pairs = _pair_files_with_arms(read_ring_data(Path(str(settings.data)).expanduser()), settings)
    limited = [replace(file, items=file.items[: settings.limit]) for file, _ in pairs]
    findings = check_ring_files(limited)
    _refuse_problems(findings.problems, settings)

    most_images = max(
        (
            find_arm(arm).most_images(item.question, rules)
            for (_, arm), file in zip(pairs, limited, strict=True)
            for item in file.items
        ),
        default=1,
    )
    models = _resolve_models(settings, cluster_has_gpu, most_images)
    explorer = models[EXPLORER]
    locations = run_locations(settings.out, explorer.name, [(file.path, arm) for file, arm in pairs])
    runs = []
    for (file, arm), within_limit, location in zip(pairs, limited, locations, strict=True):
        setting = find_arm(arm).setting
        sampling = {role: presets.default_sampling(model) for role, model in models.items()}
        sampling[EXPLORER] = presets.sampling_for(settings, explorer, setting)
        plan = RunPlan(arm, rules, presets.image_preparation_for(settings, explorer), sampling, settings.logprobs)
        own = [found for found in findings.problems if found.file == file.path and found.setting in (setting, None)]
        skipped = {item_id: causes for (_, item_id), causes in causes_by_item(own).items()}
        selected = tuple(item for item in within_limit.items if item.question.item_id not in skipped)
        runs.append(PlannedRun(plan, location, file.path, file.items, selected, skipped))
        _refuse_too_many_images(runs[-1], explorer, settings)
    if not any(run.selected for run in runs):
        raise InputError(f"{settings.data}: no item is left to run; `viewseek check` lists what is wrong")
    concurrency = settings.concurrency or _default_concurrency(explorer)
    job = JobPlan(tuple(run.plan for run in runs), models, concurrency, settings.calls)
    return PlannedJob(job, tuple(runs), findings.frame_digests)


def _pair_files_with_arms(files: Sequence[RingFile], settings: EvalSettings) -> list[tuple[RingFile, str]]:
    """Each arm with each file that has questions for it, the file cut down to those."""
    for file in files:
        if not file.settings:
            raise InputError("\n".join(describe_problems(file.problems)))
    pairs = []
    for arm in dict.fromkeys(settings.arms or sorted({setting for file in files for setting in file.settings})):
        setting = find_arm(arm).setting
        suited = [file for file in files if setting in file.settings]
        if not suited:
            raise InputError(f"{settings.data}: has no {setting} questions, which the arm '{arm}' needs")
        for file in suited:
            items = tuple(item for item in file.items if item.setting == setting)
            problems = tuple(problem for problem in file.problems if problem.setting in (setting, None))
            pairs.append((RingFile(file.path, items, problems), arm))
    return pairs


def _refuse_problems(problems: Sequence[Problem], settings: EvalSettings) -> None:
    if problems and not settings.skip_missing:
        lines = describe_problems(problems)
        advice = "No model was called. Correct them, or run the rest with --skip-missing."
        raise InputError("\n".join([f"{len(lines)} item(s) cannot be run:", *lines, advice]))


def _resolve_models(
    settings: EvalSettings, cluster_has_gpu: Callable[[], bool], most_images: int
) -> dict[str, ModelSpec]:
    entries = load_service_settings(Path(settings.models)).models if settings.models else {}
    if settings.models and settings.base_url is None and settings.model not in served_names(entries):
        raise InputError(f"{settings.models}: choose one of its models with --model ({', '.join(entries)})")
    resolver = ModelResolver(cluster_has_gpu, entries, most_images)
    asked_for = frozenset(settings.sampling.model_dump(exclude_none=True))
    explorer = resolver.resolve(settings.model, settings.base_url, settings.engine, asked_for)
    if isinstance(explorer, ServedModel) and "reasoning_effort" in asked_for:
        raise InputError("sampling.reasoning_effort is for endpoints; use sampling.chat_template_kwargs here")
    if settings.constrain and not presets.is_open_model(explorer):
        raise InputError("--constrain needs a model that viewseek or vLLM serves; hosted APIs cannot do it")
    if settings.judge is None and settings.judge_base_url is None:
        return {EXPLORER: explorer}
    return {EXPLORER: explorer, JUDGE: resolver.resolve(settings.judge, settings.judge_base_url, EngineSettings())}


def _default_concurrency(model: ModelSpec) -> int:
    if isinstance(model, EndpointModel):
        return _ENDPOINT_CONCURRENCY
    return (model.engine.max_batch or 1) * (model.engine.max_replicas or 1)


def _refuse_too_many_images(run: PlannedRun, model: ModelSpec, settings: EvalSettings) -> None:
    limit = settings.calls.max_images
    if limit is None:
        limit = model.engine.max_images if isinstance(model, ServedModel) else PROVIDERS[model.provider].max_images
    arm = find_arm(run.plan.arm)
    for item in run.selected:
        most = arm.most_images(item.question, run.plan.rules)
        if limit is not None and most > limit:
            raise InputError(
                f"{run.data_file}: item {item.question.item_id} can show {most} images in one request, and "
                f"{model.name} takes {limit}; lower --max-turns, or raise max_images"
            )
