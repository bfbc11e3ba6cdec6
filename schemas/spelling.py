"""Settings as people type them: in any letter case, with hyphens or stray spaces, and one value for a list of one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo


def respelled(values: Mapping[Any, Any], fields: Mapping[str, FieldInfo]) -> dict[Any, Any]:
    tidy: dict[Any, Any] = {}
    for key, value in values.items():
        name = re.sub(r"[\s-]+", "_", str(key).strip().lower())
        if name in tidy:
            raise ValueError(f"{name} is set twice")
        tidy |= {name: _value(value, fields[name].annotation)} if name in fields else {key: value}
    return tidy


def _value(value: Any, annotation: Any) -> Any:
    if not isinstance(value, str):
        return value
    kinds = list(_kinds(annotation))
    if any(get_origin(kind) is tuple for kind in kinds):
        return [value]
    return value.strip().lower() if str not in kinds else value


def _kinds(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation) if get_origin(annotation) is not Literal else ():
        yield from _kinds(inner)
