"""Writing generated scenes as benchmarks, in SATE-Bench's layout and in those of the 3D benchmarks."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from viewseek.generation.queries import NR3D, SCANQA, SITUATIONS, SQA3D_ANSWERS, SQA3D_QUESTIONS, Record
from viewseek.generation.scene import GeneratedScene

_ID_FIELDS = {NR3D: "assignmentid", SCANQA: "question_id", SQA3D_QUESTIONS: "question_id", SQA3D_ANSWERS: "question_id"}
_LIST_KEYS = {SQA3D_QUESTIONS: "questions", SQA3D_ANSWERS: "annotations", SITUATIONS: "annotations"}


def write_benchmark(folder: Path, scenes: Iterable[GeneratedScene]) -> tuple[int, int]:
    """Return the number of ring questions in each setting, and of 3D queries."""
    ring: dict[str, list[Record]] = {"active": [], "passive": []}
    queries: defaultdict[str, list[Record]] = defaultdict(list)
    for scene in scenes:
        for name, data in scene.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        ring["active"] += scene.active
        ring["passive"] += scene.passive
        for name, records in scene.queries.items():
            queries[name] += records
    for setting, own in ring.items():
        (folder / f"spatial_{setting}.json").write_text(_json_list(_numbered(own, "index")) + "\n")
    (folder / "queries").mkdir()
    for name, records in queries.items():
        _write_queries(
            folder / "queries" / name, _numbered(records, _ID_FIELDS[name]) if name in _ID_FIELDS else records
        )
    return len(ring["active"]), sum(len(records) for name, records in queries.items() if name != SQA3D_ANSWERS)


def _write_queries(path: Path, records: Sequence[Record]) -> None:
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            table = csv.DictWriter(file, list(records[0]))
            table.writeheader()
            table.writerows(records)
    elif path.name in _LIST_KEYS:
        path.write_text(f'{{"{_LIST_KEYS[path.name]}": {_json_list(records)}}}\n')
    else:
        path.write_text(_json_list(records) + "\n")


def _numbered(records: Sequence[Record], field: str) -> list[Record]:
    return [{field: number} | record for number, record in enumerate(records)]


def _json_list(records: Sequence[Record]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]"
