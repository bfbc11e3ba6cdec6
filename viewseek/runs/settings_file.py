"""Merging a settings file with the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from viewseek.runs.store import is_uri
from viewseek.schemas.settings import EvalSettings
from viewseek.schemas.yaml_files import read_yaml_mapping, validated

_PATH_SETTINGS = ("data", "prompts", "out", "models")


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> EvalSettings:
    """Flags that are not None win. A path in the file is relative to the file."""
    values: dict[str, Any] = {}
    if config is not None:
        values = read_yaml_mapping(config)
        validated(EvalSettings, values, config)
        for name in _PATH_SETTINGS:
            if values.get(name) and not is_uri(values[name]):
                values[name] = str(config.parent / Path(values[name]).expanduser())
    given = {name: value for name, value in flags.items() if value is not None}
    return validated(EvalSettings, values | given, "bad option")
