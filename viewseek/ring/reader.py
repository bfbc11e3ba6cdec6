"""Finding and reading the annotation files of ring benchmarks."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from viewseek.files.rows import NoRecordsError, Row, read_rows, record_files
from viewseek.ring.metrics import TASK_ABBREVIATIONS
from viewseek.ring.records import RecordError, as_records, is_ring_row, parse_record, record_id, record_setting
from viewseek.ring.view_files import ViewFiles
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import Problem, RingFile, RingItem


def read_ring_data(data: Path, allowed_folders: Sequence[str] = ()) -> list[RingFile]:
    """Frames must be under DATA, their annotation file's folder or one of `allowed_folders`."""
    return [
        _parse_file(path, records, ViewFiles(path.absolute().parent, [data, *allowed_folders]))
        for path, records in _records_by_file(data).items()
    ]


def has_ring_files(folder: Path) -> bool:
    return bool(_ring_files_in(folder, "[!.]*"))


def view_folders(data: Path) -> set[Path]:
    """Every folder in which views will be looked for."""
    folders: set[Path] = set()
    for path, records in _records_by_file(data).items():
        view_files = ViewFiles(path.absolute().parent, [data])
        for record in (record for record in records if "image_paths" not in record):
            with contextlib.suppress(ValueError):
                folders.update(view_files.candidate_folders(record))
    return folders


def _records_by_file(data: Path) -> dict[Path, list[Row]]:
    """Of one annotation file, or those of a folder. A download keeps them one level down."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if not data.is_dir():
        if not any(map(is_ring_row, rows := read_rows(data))):
            raise InputError(f"{data}: {_why_not_ring_file(rows[0])}")
        return {data: as_records(rows)}
    if not (found := _ring_files_in(data, "[!.]*") or _ring_files_in(data, "[!.]*/[!.]*")):
        raise InputError(f"{data}: holds no annotation file, such as spatial_active.json")
    [(commonest, uses)] = Counter(path.with_suffix("") for path in found).most_common(1)
    if uses > 1:
        raise InputError(f"{data}: holds {commonest.name} in {uses} formats; name the file to use")
    return found


def _ring_files_in(folder: Path, pattern: str) -> dict[Path, list[Row]]:
    """A damaged file is an error, not skipped: it may be half of the benchmark."""
    found = {}
    for path in record_files(folder, pattern):
        with contextlib.suppress(NoRecordsError):
            if any(map(is_ring_row, rows := read_rows(path))):
                found[path] = as_records(rows)
    return found


def _why_not_ring_file(first: Row) -> str:
    if "image_path" in first:
        return "holds single-image training samples; evaluate spatial_active.json or spatial_passive.json"
    return f"not a ring benchmark, which has a question and its options (its fields: {', '.join(first)[:200]})"


def _parse_file(path: Path, records: list[Row], view_files: ViewFiles) -> RingFile:
    uses_by_id = Counter(map(record_id, records))
    items: list[RingItem] = []
    problems: list[Problem] = []
    for position, record in enumerate(records, start=1):
        item_id, causes, frames = record_id(record), [], tuple[Path, ...]()
        if item_id is not None and uses_by_id[item_id] > 1:
            causes.append(f"duplicate id: {uses_by_id[item_id]} records have this index")
        try:
            item = parse_record(record, view_files)
            items += [] if causes else [item]
        except RecordError as error:
            causes, frames = causes + error.causes, error.frames
        name = item_id or f"(record {position})"
        problems += [Problem(path, name, cause, record_setting(record), frames) for cause in causes]
    return RingFile(path, _with_one_spelling_a_task(items), tuple(dict.fromkeys(problems)))


def _with_one_spelling_a_task(items: list[RingItem]) -> tuple[RingItem, ...]:
    """Reward is a mean over tasks, which a second spelling would change."""
    names = [*TASK_ABBREVIATIONS, *(item.question.task for item in items)]
    spelling = {name.casefold(): name for name in reversed(names)}
    return tuple(
        item if task == item.question.task else replace(item, question=replace(item.question, task=task))
        for item in items
        for task in [spelling[item.question.task.casefold()]]
    )
