"""From one record of a ring benchmark to an item."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from viewseek.files.rows import Row
from viewseek.files.values import identifier, is_blank, structured, whole_number
from viewseek.ring.options import as_text, option_columns, parse_answer, parse_options
from viewseek.ring.view_files import ViewFiles
from viewseek.schemas.ring import RingItem, RingQuestion, Setting

Value = TypeVar("Value")

# SATE-Bench's name for a field, and the others that it may have. The first that a file has counts.
_OTHER_NAMES = {
    "index": ("id", "item_id", "question_id"),
    "scene": ("scene_id",),
    "question_name": ("task", "category"),
    "options": ("choices",),
    "image_paths": ("images",),
    "image_folder": ("folder",),
    "active_init_view": ("start_view",),
}
_RING_FIELDS = {"image_paths", "active_init_view", "start_view", "passive_views"}
_ONLY_TASK = "All"


class RecordError(Exception):
    def __init__(self, causes: list[str], frames: tuple[Path, ...]) -> None:
        self.causes, self.frames = causes, frames


def is_ring_row(row: Row) -> bool:
    has_options = row.keys() & {"options", "choices"} or len(option_columns(row)) > 1
    return bool(row.keys() & _RING_FIELDS or (has_options and "question" in row and "image_path" not in row))


def as_records(rows: list[Row]) -> list[Row]:
    """Under SATE-Bench's names, without blank fields. A file with no ids is numbered from 0."""
    present = {name for row in rows for name in row}
    renamed = {
        next((own for own in (name, *others) if own in present), name): name for name, others in _OTHER_NAMES.items()
    }
    has_ids, has_tasks = (bool(present & {name, *_OTHER_NAMES[name]}) for name in ("index", "question_name"))
    records = []
    for position, row in enumerate(rows):
        record: Row = {} if has_ids else {"index": position}
        record |= {} if has_tasks else {"question_name": _ONLY_TASK}
        record |= {renamed.get(name, name): value for name, value in row.items() if not is_blank(value)}
        if "options" not in record and (columns := option_columns(row)):
            record["options"] = columns
        records.append(record)
    return records


def record_id(record: Mapping[str, Any]) -> str | None:
    try:
        return identifier(record.get("index"))
    except ValueError:
        return None


def record_setting(record: Mapping[str, Any]) -> Setting | None:
    kind = str(record.get("type", "")).strip().lower()
    if kind not in ("active", "passive"):  # in other benchmarks the column means something else
        has_start, has_views = (record.get(name, []) != [] for name in ("active_init_view", "passive_views"))
        kind = "" if has_start == has_views else "active" if has_start else "passive"
    return "active" if kind == "active" else "passive" if kind else None


def parse_record(record: Mapping[str, Any], view_files: ViewFiles) -> RingItem:
    causes: list[str] = []

    def field(name: str, parse: Callable[[Any], Value], fallback: Value, *, is_required: bool = True) -> Value:
        if record.get(name, []) == []:
            causes.extend([f"{name} is missing"] * is_required)
            return fallback
        try:
            return parse(record[name])
        except ValueError as error:
            causes.append(f"{name} {error}")
            return fallback

    item_id, setting = record_id(record), record_setting(record)
    if item_id is None:
        causes.append("index is missing, or is neither a number nor text")
    if setting is None:
        causes.append("it needs either active_init_view or passive_views, or a type of 'active' or 'passive'")
    frames: tuple[Path, ...] = ()
    try:
        frames = view_files.of(record)
    except ValueError as error:
        causes.append(str(error))
    if frames and field("num_views", whole_number, len(frames), is_required=False) != len(frames):
        causes.append(f"num_views is {record['num_views']}, but there are {len(frames)} images")

    def view(value: Any) -> int:
        number = whole_number(value)
        if frames and not 1 <= number <= len(frames):
            raise ValueError(f"names view {number}, out of range 1 to {len(frames)}")
        return number

    def views(value: Any) -> tuple[int, ...]:
        return tuple(map(view, _listed(value)))

    options: dict[str, str] = field("options", parse_options, {})
    answer = field("answer", lambda value: parse_answer(value, options) if options else "", "")
    dataset = field("dataset", as_text, "", is_required=False)
    scene = field("scene", as_text, "", is_required="image_folder" not in record) or field(
        "image_folder", as_text, "", is_required=False
    )
    no_views: tuple[int, ...] = ()
    question = RingQuestion(
        item_id=item_id or "",
        scene_id=(f"{dataset}/{scene}" if dataset else scene).replace("\\", "/"),
        task=" ".join(field("question_name", as_text, "").split()),  # an odd space must not make a second task
        text=field("question", as_text, "").replace("\r\n", "\n"),
        options=options,
        frames=frames,
        start_view=field("active_init_view", view, 0) if setting == "active" else None,
        passive_views=field("passive_views", views, no_views) if setting == "passive" else (),
    )
    evidence_views = field("evidence_views", views, no_views, is_required=False)
    no_needs: tuple[tuple[int, ...], ...] = ()
    needs = field("evidence_needs", lambda value: tuple(map(views, _listed(value))), no_needs, is_required=False)
    if causes or setting is None:
        raise RecordError(causes, frames)
    return RingItem(question, setting, answer, evidence_views, needs)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str) and value.count("[") <= 1:
        value = re.findall(r"""[^\s,;|\[\]()'"]+""", value)
    value = [value] if type(value) in (int, float) else structured(value)
    if not isinstance(value, list) or not value:
        raise ValueError("must be a list of view numbers")
    return value
