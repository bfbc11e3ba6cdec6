"""Recognising a 3D benchmark's file by its content, and reading it."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from viewseek.files.rows import NoRecordsError, Row, named_fields, read_rows, record_files
from viewseek.files.text import reading
from viewseek.files.values import identifier, is_blank, structured, tidy_text, truth, whole_number
from viewseek.ring.records import is_ring_row
from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import Benchmark, Query, QueryItem, QuerySet, Situation

QUESTION_TYPES = ("what", "is", "how", "can", "which")
_VIEW_WORDS = {"front", "behind", "back", "right", "left", "facing", "leftmost", "rightmost", "looking", "across"}
_NR3D_MAX_TOKENS = 24
_Parser = Callable[[Row, int], QueryItem]


class NotQueriesError(InputError):
    """The file's records are not those of a 3D benchmark."""


def find_queries(data: Path) -> list[QuerySet]:
    """Those of a file, or of a folder's files. Empty if the data is of another kind, for another reader to judge."""
    found, unreadable = [], []
    for path in record_files(data) if data.is_dir() else [data] if data.is_file() else []:
        try:
            rows = read_rows(path)
        except InputError as error:
            unreadable += [] if isinstance(error, NoRecordsError) else [error]
            continue
        if rows[0].keys() & {"scene_id", "scan_id"} and "options" not in rows[0] and not is_ring_row(rows[0]):
            with contextlib.suppress(*[] if path == data else [NotQueriesError]):
                found.append(_parse(path, rows))
    if found and unreadable:  # it may be one of the benchmarks
        raise unreadable[0]
    return found


def read_queries(path: Path) -> QuerySet:
    return _parse(path, read_rows(path))


def _parse(path: Path, rows: list[Row]) -> QuerySet:
    benchmark, parse = _recognise(path, rows)
    items = []
    for position, row in enumerate(rows):
        with reading(f"{path}, record {position + 1}", f"a {benchmark} record"):
            items.append(parse(row, position))
    [(commonest, uses)] = Counter(item.query.item_id for item in items).most_common(1)
    if uses > 1:
        raise InputError(f"{path}: {uses} records have the id {commonest}")
    return QuerySet(path, benchmark, tuple(items))


def question_type(question: str) -> str:
    """By prefix alone, so "What's" is what and "Are" is other."""
    return next((word for word in QUESTION_TYPES if question.lstrip().lower().startswith(word)), "other")


def scanrefer_id(row: Row) -> str:
    return "|".join(identifier(row[name]) for name in ("scene_id", "object_id", "ann_id"))


def parse_situation(position: Any, rotation: Any) -> Situation:
    """Quaternions are read by name where they have names: the documentation and the files order them differently."""
    position, rotation = (
        named_fields(own) if isinstance(own, dict) else own for own in map(structured, (position, rotation))
    )
    if isinstance(position, str) or isinstance(rotation, str):
        raise ValueError("a position and a rotation are lists of numbers")
    position = [position[axis] for axis in "xyz" if axis in position] if isinstance(position, dict) else position
    if isinstance(rotation, dict):
        rotation = [rotation[f"_{axis}" if f"_{axis}" in rotation else axis] for axis in "xyzw"]
    found = Situation(tuple(map(float, position)), tuple(map(float, rotation)))
    is_finite = all(map(math.isfinite, found.position_m + found.rotation_xyzw))
    if (
        len(found.position_m) not in (2, 3)
        or len(found.rotation_xyzw) != 4
        or not is_finite
        or not any(found.rotation_xyzw)
    ):
        raise ValueError("a situation is a finite position and a quaternion")
    return found


def _recognise(path: Path, rows: list[Row]) -> tuple[Benchmark, _Parser]:
    fields = rows[0].keys()
    if "stimulus_id" in fields:
        return "nr3d", _nr3d
    if fields >= {"object_id", "description"} or fields >= {"scan_id", "target_id"}:
        return "scanrefer", _scanrefer
    if fields >= {"situation", "question"}:
        return "sqa3d", functools.partial(_sqa3d, _sqa3d_answers(path))
    if fields >= {"situation", "position"}:
        return "sqa3d-situation", _situation
    if fields >= {"question", "question_id", "scene_id"}:
        return "scanqa", _scanqa
    if fields >= {"question", "answers", "scene_id"}:
        is_dialog = str(rows[0]["question"]).rstrip().endswith("### assistant:")
        return "3dllm-dialog" if is_dialog else "3dllm-planning", _conversation
    if fields >= {"answers", "position"}:
        raise NotQueriesError(f"{path}: this is SQA3D's answer file; name the question file beside it")
    raise NotQueriesError(
        f"{path}: not a ScanRefer, Nr3D, SQA3D, ScanQA or 3D-LLM file (its fields: {', '.join(fields)[:200]})"
    )


def _text(row: Row, field: str) -> str:
    if not isinstance(value := row[field], str) or not value.strip():
        raise ValueError(f"its {field} must be text, not {value!r:.40}")
    return tidy_text(value)


def _references(answers: Any) -> tuple[str, ...]:
    answers = structured(answers)
    texts = [] if is_blank(answers) else answers if isinstance(answers, list) else [answers]
    if not all(type(text) in (str, int) for text in texts):
        raise ValueError("answers must be text")
    return tuple(map(str, texts))


def _scanrefer(row: Row, position: int) -> QueryItem:
    if "description" in row:
        query = Query(scanrefer_id(row), identifier(row["scene_id"]), _text(row, "description"))
        label = _text(row, "object_name").replace("_", " ")
        return QueryItem(query, target_id=whole_number(row["object_id"]), target_label=label)
    query = Query(str(position), identifier(row["scan_id"]), _text(row, "caption" if "caption" in row else "utterance"))
    flag = row.get("is_unique_scanrefer")
    splits = () if is_blank(flag) else ("unique" if truth(flag) else "multiple",)
    return QueryItem(query, target_id=whole_number(row["target_id"]), splits=splits)


def _nr3d(row: Row, position: int) -> QueryItem:
    if not isinstance(tokens := structured(row["tokens"]), list):
        raise ValueError("tokens is not a list")
    same_class = whole_number(row["stimulus_id"].split("-")[2])
    return QueryItem(
        Query(identifier(row.get("assignmentid", position)), identifier(row["scan_id"]), _text(row, "utterance")),
        target_id=whole_number(row["target_id"]),
        target_label=_text(row, "instance_type"),
        splits=(
            "easy" if same_class <= 2 else "hard",
            "view_dependent" if _VIEW_WORDS & set(tokens) else "view_independent",
        ),
        is_official=truth(row["mentions_target_class"]) and len(tokens) <= _NR3D_MAX_TOKENS,
    )


def _sqa3d_answers(question_file: Path) -> dict[str, Row]:
    path = question_file.with_name(question_file.name.replace("questions", "sqa_annotations"))
    if path == question_file or not path.exists():
        raise InputError(
            f"{question_file}: its answers must be beside it, with sqa_annotations in place of questions in the name"
        )
    with reading(path, "SQA3D's answer file"):
        return {identifier(row["question_id"]): row for row in read_rows(path)}


def _sqa3d(answers_by_id: Mapping[str, Row], row: Row, position: int) -> QueryItem:
    query = Query(
        identifier(row["question_id"]), identifier(row["scene_id"]), _text(row, "question"), _text(row, "situation")
    )
    if (answer := answers_by_id.get(query.item_id)) is None or identifier(answer["scene_id"]) != query.scene_id:
        raise ValueError(f"the answer file has no question {query.item_id} in {query.scene_id}")
    return QueryItem(
        query,
        references=_references([named_fields(entry)["answer"] for entry in structured(answer["answers"])]),
        situation=parse_situation(answer["position"], answer["rotation"]),
        splits=(question_type(query.text),),
    )


def _situation(row: Row, position: int) -> QueryItem:
    query = Query(str(position), identifier(row["scene_id"]), _text(row, "situation"))
    return QueryItem(query, situation=parse_situation(row["position"], row["rotation"]))


def _scanqa(row: Row, position: int) -> QueryItem:
    query = Query(identifier(row["question_id"]), identifier(row["scene_id"]), _text(row, "question"))
    return QueryItem(query, _references(row.get("answers")))  # the test splits have none


def _conversation(row: Row, position: int) -> QueryItem:
    return QueryItem(
        Query(str(position), identifier(row["scene_id"]), _text(row, "question")), _references(row["answers"])
    )
