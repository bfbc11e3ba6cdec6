"""Finding and reading SATE-Bench annotation files."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from viewseek.ring.records import RecordError, listed_frames, parse_record, record_id, record_setting
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import Problem, RingFile, RingItem

_RING_FIELDS = {"image_paths", "active_init_view", "passive_views"}


def read_ring_data(data: Path) -> list[RingFile]:
    """Read one annotation file, or those of a folder. A download keeps them one level down."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if not data.is_dir():
        records = _load_json(data)
        if not _is_ring_file(records):
            raise InputError(f"{data}: {_why_not_ring_file(records)}")
        return [_parse_file(data, records)]
    for pattern in ("[!.]*.json", "[!.]*/[!.]*.json"):
        # A file that does not parse is an error, not skipped: it may be half of the benchmark.
        loaded = [(path, _load_json(path)) for path in sorted(data.glob(pattern)) if path.is_file()]
        if files := [_parse_file(path, records) for path, records in loaded if _is_ring_file(records)]:
            return files
    raise InputError(f"{data}: holds no annotation file, such as spatial_active.json")


def has_ring_files(folder: Path) -> bool:
    return any(_is_ring_file(_load_json(path)) for path in folder.glob("[!.]*.json") if path.is_file())


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} stands twice in {json.dumps(mapping)[:80]}")
    return mapping


def _load_json(path: Path) -> Any:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_unique_keys)
        json.dumps(content, ensure_ascii=False).encode()  # half a surrogate pair could not be stored later
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: not valid UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    return content


def _is_ring_file(records: Any) -> bool:
    return isinstance(records, list) and any(
        isinstance(record, dict) and _RING_FIELDS & record.keys() for record in records
    )


def _why_not_ring_file(records: Any) -> str:
    if records == []:
        return "holds no questions"
    if isinstance(records, list) and isinstance(records[0], dict) and "image_path" in records[0]:
        return "holds single-image training samples; evaluate spatial_active.json or spatial_passive.json"
    return "not a ring benchmark: expected a JSON list of questions that each have image_paths"


def _parse_file(path: Path, records: list[Any]) -> RingFile:
    folder = path.absolute().parent
    uses_by_id = Counter(record_id(record) for record in records if isinstance(record, dict))
    items: list[RingItem] = []
    problems: list[Problem] = []
    for position, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            problems.append(Problem(path, f"(record {position})", "is not a JSON object"))
            continue
        item_id = record_id(record)
        causes = []
        if item_id is not None and uses_by_id[item_id] > 1:
            causes.append(f"duplicate id: {uses_by_id[item_id]} records have this index")
        try:
            item = parse_record(record, folder)
            if not causes:
                items.append(item)
        except RecordError as error:
            causes += error.args
        name = item_id or f"(record {position})"
        frames = listed_frames(record, folder) if causes else ()
        problems += [Problem(path, name, cause, record_setting(record), frames) for cause in causes]
    return RingFile(path, tuple(items), tuple(dict.fromkeys(problems)))
