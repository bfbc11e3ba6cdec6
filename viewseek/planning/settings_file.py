"""Merging a settings file with the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from viewseek.files.rows import named_fields
from viewseek.files.text import reading
from viewseek.files.values import field_name
from viewseek.files.yaml_files import Record, read_yaml_mapping, validated
from viewseek.runs.store import is_uri

_PATH_SETTINGS: tuple[str, ...] = (
    "data",
    "prompts",
    "out",
    "models_file",
    "scenes",
    "boxes",
    "whole_split",
    "prices",
    "test",
)
_PATH_SETTINGS += ("plugins", "allow_files_under")


def load_settings(config: Path | None, flags: Mapping[str, Any], kind: type[Record]) -> Record:
    """Flags that are not None win, and may have dotted names. A path in the file is relative to the file."""
    values: dict[str, Any] = {}
    if config is not None:
        values = read_yaml_mapping(config)
        stand_in = {} if "data" in map(field_name, values) else {"data": ""}  # it may come as a flag
        values = validated(kind, stand_in | values, config).model_dump(exclude_unset=True, exclude=set(stand_in))
        with reading(config, "valid settings"):
            values = _relative_to(config.parent, values)
    for name, value in flags.items():
        if value is not None:
            values = with_setting(values, name, value)
    return validated(kind, values, "bad option")


def with_setting(values: Mapping[str, Any], dotted_name: str, value: Any) -> dict[str, Any]:
    name, _, rest = dotted_name.partition(".")
    name = field_name(name)
    if rest and name != "sweep":
        inner = values.get(name)
        value = with_setting(inner if isinstance(inner, dict) else {}, rest, value)
    elif rest:
        value = {**values.get(name, {}), rest: value}
    return {**values, name: value}


def _relative_to(folder: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    def resolved(name: str, value: Any) -> Any:
        if name == "sweep":
            return {swept: [resolved(swept, own) for own in choices] for swept, choices in value.items()}
        if name == "models":
            return [_relative_to(folder, named_fields(entry)) if isinstance(entry, dict) else entry for entry in value]
        if name in _PATH_SETTINGS and isinstance(value, list | tuple):
            return [resolved(name, own) for own in value]
        is_path = name in _PATH_SETTINGS and isinstance(value, str) and value and not is_uri(value)
        return str(folder / Path(value.strip().replace("\\", "/")).expanduser()) if is_path else value

    return {name: resolved(name, value) for name, value in values.items()}
