"""From a study's models, sweeps and repeats to the settings of each of its runs."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from viewseek.files.yaml_files import validated
from viewseek.planning.settings_file import with_setting
from viewseek.schemas.errors import InputError
from viewseek.schemas.settings import EvalSettings

_OF_THE_JOB = {
    "out",
    "concurrency",
    "calls",
    "renderer",
    "models_file",
    "skip_failed",
    "models",
    "sweep",
    "repeats",
    "prices",
    "max_cost",
    "report_images",
    "plugins",
}
_IN_EVERY_NAME = {"data", "arms", "model", "planner", "perceiver"}
_MOST_VARIANTS = 1000


@dataclass(frozen=True)
class Variant:
    settings: EvalSettings
    varied: dict[str, Any]
    repeat: int = 1


def variants(study: EvalSettings) -> list[Variant]:
    base = study.model_dump(exclude_unset=True, exclude={"models", "sweep", "repeats"})
    entries = [{"model": entry} if isinstance(entry, str) else entry for entry in study.models] or [{}]
    combinations = itertools.product(entries, itertools.product(*study.sweep.values()), range(1, study.repeats + 1))
    found = []
    for entry, values, repeat in itertools.islice(combinations, _MOST_VARIANTS + 1):
        swept = dict(zip(study.sweep, values, strict=True))
        own = _overridden(base, _flattened(entry) | swept)
        varied = {name: value for name, value in swept.items() if name not in _IN_EVERY_NAME}
        if "label" in own:
            varied = {"label": own.pop("label")} | varied
        settings = validated(EvalSettings, own, "a run of the study")
        found.append(Variant(_reseeded(settings, repeat), varied | ({"repeat": repeat} if repeat > 1 else {}), repeat))
    if len(found) > _MOST_VARIANTS:
        raise InputError(f"the study has more than {_MOST_VARIANTS} combinations of models, sweeps and repeats")
    return found


def _flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """So that an entry's `sampling` adds to the study's."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= {f"{name}.{inner}": own for inner, own in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def _overridden(base: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in overrides.items():
        if name.partition(".")[0] in _OF_THE_JOB:
            raise InputError(f"{name} holds for the whole job, and cannot differ between its runs")
        base = with_setting(base, name, value)
    return dict(base)


def _reseeded(settings: EvalSettings, repeat: int) -> EvalSettings:
    """A repeat with the same seeds would be a copy."""
    sampling = settings.sampling
    if sampling.seed is not None:
        sampling = sampling.model_copy(update={"seed": sampling.seed + repeat - 1})
    return settings.model_copy(update={"seed": settings.seed + repeat - 1, "sampling": sampling})
