"""Where a job's run folders go."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from viewseek.runs.folder import MANIFEST, RunFolder
from viewseek.runs.store import Store, is_uri
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import Manifest

_STANDARD_STEMS = ("spatial_active", "spatial_passive")


def run_locations(out: str | None, runs: Sequence[Manifest]) -> list[str]:
    """A run that is already under `out` goes on where it is, whatever it would now be called."""
    if out is None:
        root = runs_root()
        return [_join(root, _name(run, {"data", "model"})) for run in runs]
    store = Store(out := _absolute(out))
    if len(runs) > 1 and store.read(MANIFEST):
        raise InputError(f"{out} holds a single run, and this job has {len(runs)}; name its --arm, or another --out")
    stored = {name: RunFolder(_join(out, name)).read_manifest() for name in store.folders()}
    differing = {"model"} if len({tuple(run.model_names) for run in runs}) > 1 else set()
    if len({(_file(run), run.identity["arm"]) for run in runs}) > len({run.identity["arm"] for run in runs}):
        differing.add("file")
    names = [
        next((name for name, own in stored.items() if own and _is_same(own, run)), None) or _name(run, differing)
        for run in runs
    ]
    if len(runs) == 1 and not stored.get(names[0]):
        return [out]
    return [_join(out, name) for name in names]


def runs_root() -> str:
    return _absolute(os.environ.get("VIEWSEEK_RUNS") or "runs")


def _is_same(one: Manifest, other: Manifest) -> bool:
    return one.identity == other.identity and _file(one).name == _file(other).name


def _file(run: Manifest) -> Path:
    return Path(run.invocations[-1].data)


def _name(run: Manifest, wanted: set[str]) -> str:
    parts = {
        "data": _data_name(_file(run)),
        "file": _file(run).stem,
        "model": "-".join(map(_short, run.model_names)),
    }
    varied = [f"{name.rpartition('.')[2]}-{value}" for name, value in run.varied.items()]
    words = [*(part for kind, part in parts.items() if kind in wanted), run.identity["arm"], *varied]
    return "_".join(_slug(word)[-80:] for word in words if word)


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
