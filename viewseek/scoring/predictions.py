"""Pairing the rows of anyone's prediction file with a benchmark's questions."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from viewseek.files.rows import Row
from viewseek.files.text import reading
from viewseek.files.values import identifier, whole_number
from viewseek.queries.reader import scanrefer_id
from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import QueryItem, QuerySet

Value = TypeVar("Value")
_IDS = ("item_id", "question_id", "assignmentid", "qid", "id")
_SCENES = ("scene_id", "scan_id")
_TARGETS = ("gt_id", "target_id", "object_id")
_TEXTS = ("query", "utterance", "description", "caption", "question", "situation")
_Keys = tuple[Callable[[Row], Hashable], Callable[[QueryItem], Hashable]]


@dataclass(frozen=True)
class Prediction:
    item: QueryItem
    row: Row
    where: str

    def has(self, *names: str) -> bool:
        return any(name in self.row for name in names)

    def read(self, names: tuple[str, ...], parse: Callable[[Any], Value]) -> Value:
        """From the first of the fields that the row has."""
        if not self.has(*names):
            raise InputError(f"{self.where}: it has none of the fields {', '.join(names)}")
        with reading(self.where, "a usable prediction"):
            return parse(_first(self.row, names))


def pair_predictions(rows: list[Row], path: Path | str, queries: QuerySet) -> list[Prediction]:
    """In the benchmark's order. A row that fits no question is an error: dropping it would change the score."""
    key_of_row, key_of_item = next(_ways_to_pair(rows, queries), None) or _refuse(path)
    # Nr3D and 3D-LLM repeat some questions word for word; such rows pair in order.
    unpaired: defaultdict[Hashable, deque[QueryItem]] = defaultdict(deque)
    for item in queries.items:
        unpaired[key_of_item(item)].append(item)
    paired = {}
    for number, row in enumerate(rows, start=1):
        with reading(where := f"{path}, record {number}", "a usable prediction"):
            key = key_of_row(row | {"_position": number - 1})
        if key not in unpaired:
            raise InputError(f"{where}: {queries.path.name} has no question {key!r:.200}")
        if not unpaired[key]:
            raise InputError(f"{where}: question {key!r:.200} is predicted twice")
        item = unpaired[key].popleft()
        if (scene := _first(row, _SCENES)) and str(scene).strip() != item.query.scene_id:
            raise InputError(
                f"{where}: it is for {scene}, but question {item.query.item_id} is in {item.query.scene_id}"
            )
        paired[item.query.item_id] = Prediction(item, row, where)
    return [paired[item.query.item_id] for item in queries.items if item.query.item_id in paired]


def _ways_to_pair(rows: list[Row], queries: QuerySet) -> Iterator[_Keys]:
    """The surest first."""
    fields, first = rows[0].keys(), queries.items[0]
    has_text = fields & set(_SCENES) and fields & set(_TEXTS)
    is_numbered_by_row = all(item.query.item_id == str(position) for position, item in enumerate(queries.items))
    if fields >= {"scene_id", "object_id", "ann_id"} and "|" in first.query.item_id:
        yield scanrefer_id, lambda item: item.query.item_id
    if fields & set(_IDS) and not (has_text and is_numbered_by_row):  # another tool's ids need not be row numbers
        yield lambda row: identifier(_first(row, _IDS)), lambda item: item.query.item_id
    if has_text and fields & set(_TARGETS) and first.target_id is not None:
        yield (
            lambda row: (*_scene_and_words(row), whole_number(_first(row, _TARGETS))),
            lambda item: (item.query.scene_id, _letters(item.query.text), item.target_id),
        )
    if has_text and queries.benchmark in ("sqa3d-situation", "3dllm-dialog", "3dllm-planning"):
        yield _scene_and_words, lambda item: (item.query.scene_id, _letters(item.query.text))
    if queries.benchmark == "sqa3d-situation" and len(rows) == len(queries.items):  # its official layout has no ids
        yield lambda row: str(row["_position"]), lambda item: item.query.item_id


def _refuse(path: Path | str) -> _Keys:
    raise InputError(
        f"{path}: its records do not say which question they answer; give each an id ({', '.join(_IDS)}), "
        "or for grounding its scene_id, target_id and query"
    )


def _first(row: Row, names: tuple[str, ...]) -> Any:
    return next((row[name] for name in names if name in row), None)


def _scene_and_words(row: Row) -> tuple[str, str]:
    return identifier(_first(row, _SCENES)), _letters(_first(row, _TEXTS))


def _letters(text: str) -> str:
    """The same description is tokenised in some files and not in others."""
    return re.sub(r"\W+", "", text.lower())
