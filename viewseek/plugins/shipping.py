"""Carrying a plugin's code to other processes, and telling when it has changed."""

import ast
import contextlib
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import cloudpickle

from viewseek.schemas.errors import InputError

_CONSTANTS = (str, bytes, int, float, type(None))


def packed(function: Callable[..., Any]) -> bytes:
    """With what it uses of its own module, so that no worker needs the file."""
    with contextlib.ExitStack() as cleanup:
        if (module := sys.modules.get(function.__module__)) is not None:
            cloudpickle.register_pickle_by_value(module)
            cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(function))
        except Exception as error:
            raise InputError(f"{function.__name__} cannot be sent to another process: {error}") from error


def fingerprint(function: Callable[..., Any]) -> str:
    """Of its source, and of the functions and constants of its module that it uses. Comments do not count."""
    parts = _parts(function, function.__module__, {})
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _parts(value: Any, module: str, seen: dict[int, Any]) -> Iterator[str]:
    if isinstance(value, _CONSTANTS):
        yield repr(value)
    elif id(value) not in seen:
        seen[id(value)] = value  # kept, so that its id is not used again
        for inner in _contents(value, module):
            yield from _parts(inner, module, seen)


def _contents(value: Any, module: str) -> list[Any]:
    if isinstance(value, dict):
        return [own for pair in value.items() for own in pair]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value) if isinstance(value, list | tuple) else sorted(map(repr, value))
    if getattr(value, "__module__", None) != module:
        return []
    if not inspect.isfunction(value):
        members = {name: own for name, own in getattr(value, "__dict__", {}).items() if not name.startswith("__")}
        return [members, type(value)]
    names = [name for code in _nested(value.__code__) for name in code.co_names]
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    closed = [cell.cell_contents for cell in value.__closure__ or ()]
    return [_source(value), value.__defaults__, value.__kwdefaults__, *used, *closed]


def _source(function: Any) -> object:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):  # typed at a prompt
        return [(code.co_code, code.co_names, code.co_consts) for code in _nested(function.__code__)]


def _nested(code: CodeType) -> list[CodeType]:
    return [code, *(own for inner in code.co_consts if isinstance(inner, CodeType) for own in _nested(inner))]
