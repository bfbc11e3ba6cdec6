"""Writing a run's rows, so that a crash at any moment loses no paid reply and doubles no row."""

import time
import uuid
from collections.abc import Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from viewseek.runs.folder import EPISODES_FOLDER, JOURNAL_FOLDER, TURNS_FOLDER, RunFolder
from viewseek.runs.lease import Lease
from viewseek.schemas.manifest import Family
from viewseek.schemas.tables import EPISODES_BY_FAMILY, TURNS, EpisodeRow, TurnRow


class TraceWriter:
    """Turns go to a small journal file at once, and from there into Parquet segments, many to a write.

    Episodes need no journal: they follow from their turns with no model call.
    """

    def __init__(self, folder: RunFolder, lease: Lease, family: Family) -> None:
        self._episode_schema = EPISODES_BY_FAMILY[family]
        self._store, self._lease = folder.store, lease
        self._turns = folder.turns_only_in_journal()
        self._episodes: list[EpisodeRow] = []
        self._journal_names = self._store.names(JOURNAL_FOLDER)
        self._store.remove_drafts(JOURNAL_FOLDER)
        for name, schema in ((TURNS_FOLDER, TURNS), (EPISODES_FOLDER, self._episode_schema)):
            self._store.remove_drafts(name)
            if not self._store.names(name):  # so that readers find the columns before there is a row
                self._write_segment(name, schema, [])
        self.fold()

    def add(self, turns: Sequence[TurnRow], episodes: Sequence[EpisodeRow]) -> None:
        """The turns are durable when this returns."""
        if turns:
            self._lease.confirm()
            name = _new_name("json")
            self._store.write(f"{JOURNAL_FOLDER}/{name}", orjson.dumps(turns))
            self._journal_names.append(name)
            self._turns += turns
        self._episodes += episodes

    def fold(self) -> None:
        """Turns first: an episode's row is never seen without its turns."""
        if self._turns:
            self._write_segment(TURNS_FOLDER, TURNS, self._turns)
            self._turns = []
        if self._episodes:
            self._write_segment(EPISODES_FOLDER, self._episode_schema, self._episodes)
            self._episodes = []
        while self._journal_names:
            self._store.delete(f"{JOURNAL_FOLDER}/{self._journal_names.pop()}")

    def _write_segment(self, folder: str, schema: pa.Schema, rows: Sequence[Any]) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(list(rows), schema), sink, compression="zstd")
        self._lease.confirm()
        self._store.write(f"{folder}/{_new_name('parquet')}", sink.getvalue().to_pybytes())


def _new_name(suffix: str) -> str:
    return f"{time.time_ns() // 1000}-{uuid.uuid4().hex[:8]}.{suffix}"
