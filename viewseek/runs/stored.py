"""Opening runs to read them."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from viewseek.results.run import Run
from viewseek.results.upstream import PREDICTIONS, read_upstream
from viewseek.runs.folder import MANIFEST, METRICS, RunFolder
from viewseek.runs.store import is_uri, joined
from viewseek.schemas.errors import InputError

_log = logging.getLogger(__name__)
_DEEPEST = 3  # upstream keeps results/active/grpo/NAME


def open_run(location: str) -> Run:
    if (run := _own_run(RunFolder(location))) is None:
        inside = [own.location for own in _runs_under(location, _DEEPEST)]
        advice = f"; name one of the runs in it, such as {inside[0]}" if inside else ""
        raise InputError(f"{location}: is not a run's folder, as it has no {MANIFEST}{advice}")
    return run


def open_runs(locations: list[str]) -> list[Run]:
    """Each location is a run, or holds some."""
    runs: dict[str, Run] = {}
    for location in [own for own in locations if not own.endswith(".html")] or locations:  # `runs/*` names reports too
        if not (found := _runs_under(location, _DEEPEST)):
            raise InputError(f"{location}: holds no run")
        runs |= {run.location.rstrip("/"): run for run in found}
    return list(runs.values())


def _runs_under(location: str, depth: int) -> list[Run]:
    folder = RunFolder(location)
    own = _own_run(folder)
    inner = [name for name in folder.store.folders() if depth and not name.startswith(".")]
    return [
        *([own] if own else []),
        *(run for name in inner for run in _runs_under(joined(location, name), 0 if own else depth - 1)),
    ]


def _own_run(folder: RunFolder) -> Run | None:
    if (manifest := folder.read_manifest()) is None:
        is_upstreams = not is_uri(folder.location) and Path(folder.location, PREDICTIONS).is_file()
        return read_upstream(Path(folder.location)) if is_upstreams else None
    try:
        metrics = dict(json.loads(folder.store.read(METRICS) or ""))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder.location}/{METRICS} is damaged; run the evaluation again") from error
    run = Run.covering(folder.location, manifest, folder.episodes(manifest.family), folder.turns())
    if run.episodes.num_rows != metrics["total_samples"]:
        _log.warning(
            "%s is running, or was killed; its scores are of its first %d episodes",
            run.location,
            metrics["total_samples"],
        )
    return replace(run, metrics=metrics)
