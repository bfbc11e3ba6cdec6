"""From a file to text or JSON, within the limits."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from viewseek.schemas.errors import InputError
from viewseek.schemas.limits import MAX_NESTING, MAX_TEXT_FILE_BYTES

_TOO_DEEP = f"nested too deeply; the limit is {MAX_NESTING} levels"


@contextlib.contextmanager
def reading(path: Path | str, expected: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except KeyError as error:
        raise InputError(f"{path}: not {expected} (it lacks {error})") from error
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{path}: {_TOO_DEEP}") from error
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, EOFError) as error:
        raise InputError(f"{path}: not {expected} ({error})") from error


def read_bytes(path: Path, most_bytes: int = MAX_TEXT_FILE_BYTES) -> bytes:
    with path.open("rb") as file:  # a pipe or a device states no size
        if path.stat().st_size > most_bytes or len(data := file.read(most_bytes + 1)) > most_bytes:
            raise InputError(f"{path}: larger than the limit of {most_bytes >> 20} MiB")
    return data


def decoded(data: bytes) -> str:
    return data.decode(json.detect_encoding(data))  # by its byte-order mark, if it has one


def read_text(path: Path) -> str:
    return decoded(read_bytes(path))


def read_json(path: Path) -> Any:
    return parse_json(read_text(path))


def parse_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=unique_keys)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the field {key!r:.60} stands twice")
    return mapping


def refuse_excess(content: object, most_values: float = float("inf")) -> None:
    level, values = [content], 0
    for _ in range(MAX_NESTING + 1):
        containers = [own.values() if isinstance(own, dict) else own for own in level if isinstance(own, dict | list)]
        if (values := values + sum(map(len, containers))) > most_values:
            raise ValueError(f"it holds more than {most_values:,} values")
        if not (level := [inner for own in containers for inner in own]):
            return
    raise RecursionError
