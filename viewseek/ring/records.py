"""From one record of a SATE-Bench annotation file to an item."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from viewseek.ring.walks import OFFSET_BY_MOVE
from viewseek.schemas.ring import RingItem, RingQuestion, Setting

Value = TypeVar("Value")


class RecordError(Exception):
    """Carries every fault of a record as one of its `args`."""


def record_id(record: Mapping[str, Any]) -> str | None:
    index = record.get("index")
    if isinstance(index, float) and index.is_integer():
        index = int(index)
    return (str(index).strip() or None) if type(index) in (int, str) else None


def record_setting(record: Mapping[str, Any]) -> Setting | None:
    kind = str(record.get("type") or "").strip().lower()
    has_start, has_views = (record.get(name) is not None for name in ("active_init_view", "passive_views"))
    if kind == "active" or (not kind and has_start and not has_views):
        return "active"
    if kind == "passive" or (not kind and has_views and not has_start):
        return "passive"
    return None


def parse_record(record: Mapping[str, Any], folder: Path) -> RingItem:
    causes: list[str] = []

    def field(name: str, parse: Callable[[Any], Value], fallback: Value, *, is_required: bool = True) -> Value:
        if record.get(name) is None:
            if is_required:
                causes.append(f"{name} is missing")
            return fallback
        try:
            return parse(record[name])
        except ValueError as error:
            causes.append(f"{name} {error}")
            return fallback

    item_id, setting = record_id(record), record_setting(record)
    if item_id is None:
        causes.append("index is missing, or is neither a whole number nor text")
    if setting is None:
        causes.append(f"type is {record.get('type')!r}, expected 'active' or 'passive'")
    frames = listed_frames(record, folder)
    if not frames:
        causes.append("image_paths must be a list of file paths")
    elif field("num_views", _whole_number, len(frames), is_required=False) != len(frames):
        causes.append(f"num_views is {record['num_views']}, but image_paths has {len(frames)}")

    def view(value: Any) -> int:
        number = _whole_number(value)
        if frames and not 1 <= number <= len(frames):
            raise ValueError(f"names view {number}, out of range 1 to {len(frames)}")
        return number

    def views(value: Any) -> tuple[int, ...]:
        return tuple(map(view, _listed(value)))

    options: dict[str, str] = field("options", parse_options, {})
    answer = field("answer", _text, "").upper()
    if options and answer and answer not in options:
        causes.append(f"answer {record['answer']!r} is not among the options ({', '.join(options)})")
    dataset = field("dataset", _text, "", is_required=False)
    scene = field("scene", _text, "")
    no_views: tuple[int, ...] = ()
    question = RingQuestion(
        item_id=item_id or "",
        scene_id=f"{dataset}/{scene}" if dataset else scene,
        task=" ".join(field("question_name", _text, "").split()),  # an odd space must not make a second task
        text=field("question", _text, ""),
        options=options,
        frames=frames,
        start_view=field("active_init_view", view, 0) if setting == "active" else None,
        passive_views=field("passive_views", views, no_views) if setting == "passive" else (),
    )
    evidence_views = field("evidence_views", views, no_views, is_required=False)
    no_needs: tuple[tuple[int, ...], ...] = ()
    needs = field("evidence_needs", lambda value: tuple(map(views, _listed(value))), no_needs, is_required=False)
    if causes or setting is None:
        raise RecordError(*causes)
    return RingItem(question, setting, answer, evidence_views, needs)


def listed_frames(record: Mapping[str, Any], folder: Path) -> tuple[Path, ...]:
    paths = record.get("image_paths")
    if not isinstance(paths, list) or not all(isinstance(path, str) and "\0" not in path for path in paths):
        return ()
    return tuple(frame_path(folder, path) for path in paths)


@functools.lru_cache(4096)  # a scene's questions all list the same frames
def frame_path(folder: Path, listed: str) -> Path:
    return Path(os.path.normpath(folder / listed.strip().replace("\\", "/")))


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise ValueError("must be a list of view numbers")
    return value


def _text(value: Any) -> str:
    if type(value) not in (str, int, float) or not str(value).strip():
        raise ValueError(f"must be text, not {value!r:.40}")
    return str(value).strip()


def _whole_number(value: Any) -> int:
    if type(value) in (str, int, float) and (found := re.fullmatch(r"(-?\d{1,9})(?:\.0*)?", str(value).strip())):
        return int(found[1])
    raise ValueError(f"must be a whole number, not {value!r:.40}")


def parse_options(value: Any) -> dict[str, str]:
    if not isinstance(value, dict) or len(value) < 2:
        raise ValueError("must map two or more letters to their text")
    options = {str(letter).strip().upper(): _text(text) for letter, text in value.items()}
    if len(options) < len(value):
        raise ValueError("has a letter twice")
    for letter in options:
        if not re.fullmatch("[A-Z]", letter) or letter in OFFSET_BY_MOVE:
            raise ValueError(f"has the key {letter!r}; keys are single letters, and V to Y are the moves")
    return dict(sorted(options.items()))
