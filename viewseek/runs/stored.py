"""Opening a run to read it."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from viewseek.runs.folder import MANIFEST, METRICS, RunFolder
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import Manifest
from viewseek.schemas.tables import EpisodeRow


@dataclass(frozen=True)
class StoredRun:
    """Its rows are those that its scores cover, in the data's order."""

    folder: RunFolder
    manifest: Manifest

    @cached_property
    def episodes(self) -> list[EpisodeRow]:
        rows = {row["item_id"]: row for row in self.folder.episodes()}
        return [rows[item_id] for item_id in self.manifest.selected if item_id in rows]

    @cached_property
    def turns(self) -> pa.Table:
        turns = self.folder.turns()
        selected = pa.array(self.manifest.selected, pa.string())
        return turns.filter(pc.is_in(turns["item_id"], selected)).sort_by("call")

    @cached_property
    def metrics(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.folder.store.read(METRICS) or ""))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.folder.location}/{METRICS} is damaged; run the evaluation again") from error


def open_run(location: str) -> StoredRun:
    folder = RunFolder(location)
    if (manifest := folder.read_manifest()) is None:
        inside = [name for name in folder.store.folders() if folder.store.read(f"{name}/{MANIFEST}")]
        advice = f"; name one of the runs in it ({', '.join(inside)})" if inside else ""
        raise InputError(f"{location}: is not a run's folder, as it has no {MANIFEST}{advice}")
    return StoredRun(folder, manifest)
