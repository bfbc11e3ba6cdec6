"""Where a job's run folders go."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from viewseek.results.run import short_model_name
from viewseek.runs.folder import REPORT, RunFolder
from viewseek.runs.identity import digest, without_upload_folder
from viewseek.runs.store import Store, is_uri, joined
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import Manifest

_STANDARD_STEMS = ("spatial_active", "spatial_passive")


def run_locations(out: str | None, runs: Sequence[Manifest]) -> list[str]:
    """A run that is already under `out` goes on where it is, whatever it would now be called."""
    if out is None:
        root = runs_root()
        return [joined(root, _name(run, {"data", "model"})) for run in runs]
    store = Store(out := lasting(out))
    own = RunFolder(out).read_manifest()
    if own and len(runs) > 1 and not any(_is_same(own, run) for run in runs):
        raise InputError(f"{out} holds a single run, which is none of this job's {len(runs)}; use another --out")
    stored = {"": own} | {name: RunFolder(joined(out, name)).read_manifest() for name in store.folders()}
    differing = {"model"} if len({tuple(run.model_names) for run in runs}) > 1 else set()
    if len({(_file(run), run.identity["arm"]) for run in runs}) > len({run.identity["arm"] for run in runs}):
        differing.add("file")
    homes = [next((name for name, own in stored.items() if own and _is_same(own, run)), None) for run in runs]
    names = [_name(run, differing) if home is None else home for run, home in zip(runs, homes, strict=True)]
    if len(runs) == 1 and not stored.get(names[0]):
        return [out]
    return [joined(out, name) if name else out for name in names]


def study_report_location(out: str | None, locations: Sequence[str]) -> tuple[str, str]:
    """The folder and the name of the report on all of a job's runs."""
    return (lasting(out), REPORT) if out else (runs_root(), f"study-{digest(sorted(locations))[:8]}.html")


def runs_root() -> str:
    root = os.environ.get("VIEWSEEK_RUNS") or ("viewseek-runs" if is_submitted_job() else "runs")
    return root if is_uri(root) else str((Path.home() if is_submitted_job() else Path.cwd()) / Path(root).expanduser())


def is_submitted_job() -> bool:
    """Such a job's working folder does not last."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def _is_same(one: Manifest, other: Manifest) -> bool:
    return one.identity == other.identity and _file(one).name == _file(other).name


def _file(run: Manifest) -> Path:
    return Path(run.invocations[-1].data)


def _name(run: Manifest, wanted: set[str]) -> str:
    parts = {
        "data": _data_name(_file(run)),
        "file": _file(run).stem,
        "model": "-".join(map(short_model_name, run.model_names)),
    }
    varied = [f"{name.rpartition('.')[2]}-{value}" for name, value in run.varied.items()]
    words = [*(part for kind, part in parts.items() if kind in wanted), run.identity["arm"], *varied]
    return "_".join(_slug(word)[-80:] for word in words if word)


def lasting(location: str) -> str:
    """An absolute location, which for a submitted job is not in its working folder."""
    if is_uri(location):
        return location
    path = Path(location).expanduser()
    return (
        joined(runs_root(), path.as_posix()) if is_submitted_job() and not path.is_absolute() else str(path.absolute())
    )


def _data_name(file: Path) -> str:
    return _slug(
        Path(without_upload_folder(str(file.resolve()))).parent.name if file.stem in _STANDARD_STEMS else file.stem
    )


def _slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")
