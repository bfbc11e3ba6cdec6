"""Reading a JSON, JSON Lines or CSV file as rows."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Any

from viewseek.scenes.files import read_text, reading

Row = dict[str, Any]
_DELIMITERS = ",;\t"
_LIST_KEYS = ("questions", "annotations", "predictions")


def read_rows(path: Path) -> list[Row]:
    """A JSON object of ids and values gives rows of `id` and `prediction`."""
    with reading(path, "a JSON, JSON Lines or CSV file of records"):
        text = read_text(path).strip()
        content = _parse_json(text) if text.startswith(("[", "{")) else _parse_table(text)
        if isinstance(content, dict):
            listed = next((content[key] for key in _LIST_KEYS if key in content), None)
            content = listed if listed is not None else _as_rows(content)
        if not content or not all(isinstance(row, dict) for row in content):
            raise ValueError("it holds no records, or something other than records")
        return [{key.strip().lower(): value for key, value in row.items()} for row in content]


def whole_number(value: Any) -> int:
    number = float(value)
    if isinstance(value, bool) or not math.isfinite(number) or not number.is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return int(number)


def identifier(value: Any) -> str:
    """12, 12.0 and " 12" are the same id."""
    if value is None or not str(value).strip():
        raise ValueError("an id is empty")
    return str(value).strip().removesuffix(".0")


def truth(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "false", "1", "0"):
        raise ValueError(f"{value!r} is neither True nor False")
    return word in ("true", "1")


def _as_rows(content: Row) -> list[Row]:
    is_one_record = content.keys() & {"question_id", "scene_id", "scan_id", "item_id"}
    return [content] if is_one_record else [{"id": key, "prediction": value} for key, value in content.items()]


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    rows = []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number}: {error.msg}") from error
    return rows


def _parse_table(text: str) -> list[Row]:
    delimiter = max(_DELIMITERS, key=text.partition("\n")[0].count)
    try:
        table = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        header, *lines = [line for line in table if any(cell.strip() for cell in line)] or [[]]
    except csv.Error as error:
        raise ValueError(str(error)) from error
    for number, line in enumerate(lines, start=1):
        if len(line) != len(header):
            raise ValueError(f"row {number} has {len(line)} cells, and the header {len(header)}")
    return [dict(zip(header, map(str.strip, line), strict=True)) for line in lines]
