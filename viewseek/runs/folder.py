"""Reading a run folder, and writing its summary files."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from viewseek.runs.store import Store
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import FORMAT_VERSION, Family, Manifest
from viewseek.schemas.tables import EPISODES_BY_FAMILY, TURNS, TurnRow

MANIFEST, METRICS, REPORT = "run.json", "metrics.json", "report.html"
EPISODES_FOLDER, TURNS_FOLDER, JOURNAL_FOLDER = "episodes", "turns", "journal"


class RunFolder:
    def __init__(self, location: str) -> None:
        self.store = Store(location)
        self.location = location

    def refuse_foreign_files(self) -> None:
        """Another tool's results must not be overwritten."""
        names = self.store.names()
        if METRICS in names and MANIFEST not in names:
            raise InputError(f"{self.location} has a {METRICS} that is not a viewseek run's; use another --out")

    def read_manifest(self) -> Manifest | None:
        data = self.store.read(MANIFEST)
        if data is None:
            return None
        try:
            content = json.loads(data)
            if content["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.location} was written by a newer viewseek; upgrade to open it")
            return Manifest.model_validate(content)
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise InputError(f"{self.location}/{MANIFEST} is damaged or is not viewseek's") from error

    def write_manifest(self, manifest: Manifest) -> None:
        self.write_json(MANIFEST, manifest.model_dump())

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.store.write(name, json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n")

    def episodes(self, family: Family) -> pa.Table:
        return self._table(EPISODES_FOLDER, EPISODES_BY_FAMILY[family])

    def turns(self) -> pa.Table:
        """Every stored call, those still in the journal included."""
        journalled = self.journalled_turns()  # first, since a live writer moves rows from there to the table
        table = self._table(TURNS_FOLDER, TURNS)
        return pa.concat_tables([table, pa.Table.from_pylist(_absent_from(table, journalled), TURNS)])

    def turns_only_in_journal(self) -> list[TurnRow]:
        journalled = self.journalled_turns()
        return _absent_from(self._table(TURNS_FOLDER, TURNS), journalled) if journalled else []

    def journalled_turns(self) -> list[TurnRow]:
        turns: list[TurnRow] = []
        for name in self.store.names(JOURNAL_FOLDER):
            try:
                turns += json.loads(self.store.read(f"{JOURNAL_FOLDER}/{name}") or "[]")
            except ValueError as error:
                raise self._damaged(f"{JOURNAL_FOLDER}/{name}") from error
        return turns

    def _table(self, folder: str, schema: pa.Schema) -> pa.Table:
        tables = [schema.empty_table()]
        for name in self.store.names(folder):
            if name.endswith(".parquet"):
                try:
                    tables.append(pq.ParquetFile(pa.BufferReader(self.store.read(f"{folder}/{name}") or b"")).read())
                except (pa.ArrowException, OSError) as error:
                    raise self._damaged(f"{folder}/{name}") from error
        return pa.concat_tables(tables, promote_options="default")

    def _damaged(self, name: str) -> InputError:
        return InputError(f"{self.location}/{name} is damaged; restore it, or move it away to redo what it held")


def _absent_from(table: pa.Table, turns: list[TurnRow]) -> list[TurnRow]:
    if not turns:
        return []
    stored = set(zip(table["item_id"].to_pylist(), table["call"].to_pylist(), strict=True))
    by_call = {(turn["item_id"], turn["call"]): turn for turn in turns}
    return [turn for call, turn in by_call.items() if call not in stored]
