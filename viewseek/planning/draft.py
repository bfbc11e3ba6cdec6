"""A run whose data is checked, and whose models are yet to be found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from viewseek.planning.study import Variant
from viewseek.results.summary import Scorer
from viewseek.schemas.collaboration import AgentRules
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import ItemDigest
from viewseek.schemas.ring import RingRules, Setting
from viewseek.schemas.settings import EvalSettings
from viewseek.schemas.work import Work

_FAULTS_SHOWN = 200


@dataclass(frozen=True)
class Draft:
    variant: Variant
    file: Path
    arm: str
    rules: RingRules | AgentRules
    roles: tuple[str, ...]
    prompts: dict[str, str]
    identity: dict[str, Any]  # the part that is its family's own
    digests: dict[str, ItemDigest]
    selected: dict[str, Work]
    skipped: dict[str, str]
    most_images: dict[str, int]  # in one request, for each selected item
    score: Scorer
    setting: Setting | None = None
    scenes: Path | None = None
    follows: dict[str, str] = field(default_factory=dict)  # for an item, the one of this run that it builds on
    follows_arm: str | None = None  # the arm whose episode of the same item it builds on
    needs_video: bool = False
    warning: str | None = None
    arm_code: bytes | None = None


def refuse_faults(lines: Sequence[str], settings: EvalSettings) -> None:
    if lines and not settings.skip_missing:
        shown = [*lines[:_FAULTS_SHOWN], *["…"] * (len(lines) > _FAULTS_SHOWN)]
        advice = "No model was called. Correct them, or run the rest with --skip-missing."
        raise InputError("\n".join([f"{len(lines)} item(s) cannot be run:", *shown, advice]))


def refuse_unused(settings: EvalSettings, names: Sequence[str], family: str) -> None:
    """A setting that silently did nothing would make two runs look different that are not."""
    for name in names:
        if getattr(settings, name) != EvalSettings.model_fields[name].default:
            raise InputError(f"{name} is a setting for {family}, which {settings.data} does not hold")
