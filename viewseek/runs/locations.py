"""Where a job's run folders go."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from viewseek.runs.folder import MANIFEST
from viewseek.runs.store import Store, is_uri
from viewseek.schemas.errors import InputError

_STANDARD_STEMS = ("spatial_active", "spatial_passive")


def run_locations(out: str | None, model_name: str, runs: Sequence[tuple[Path, str]]) -> list[str]:
    """A folder for each (annotation file, arm)."""
    if out is None:
        root = _absolute(os.environ.get("VIEWSEEK_RUNS") or "runs")
        return [_join(root, f"{_data_name(file)}_{_slug(_short(model_name))}_{arm}") for file, arm in runs]
    out = _absolute(out)
    arms = [arm for _, arm in runs]
    names = [arm if arms.count(arm) == 1 else f"{_slug(file.stem)}_{arm}" for file, arm in runs]
    store = Store(out)
    if len(runs) == 1:
        # One arm of an earlier job with several continues where it is, instead of being paid for again.
        return [_join(out, names[0]) if store.read(f"{names[0]}/{MANIFEST}") else out]
    if store.read(MANIFEST):
        raise InputError(f"{out} holds a single run, and this job has {len(runs)}; name its --arm, or another --out")
    return [_join(out, name) for name in names]


def _absolute(location: str) -> str:
    return location if is_uri(location) else str(Path(location).expanduser().absolute())


def _join(location: str, name: str) -> str:
    path, mark, query = location.partition("?") if is_uri(location) else (location, "", "")
    return f"{path.rstrip('/')}/{name}{mark}{query}"


def _data_name(file: Path) -> str:
    return _slug(file.resolve().parent.name if file.stem in _STANDARD_STEMS else file.stem)


def _short(model_name: str) -> str:
    """Checkpoints of different trainings share their own folder's name, so its parent is kept."""
    path = Path(model_name)
    return f"{path.parent.name}-{path.name}" if path.is_absolute() else path.name


def _slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")
