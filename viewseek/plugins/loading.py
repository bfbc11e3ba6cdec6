"""Finding a job's plugins in files, entry points and the functions that it was given."""

import hashlib
import importlib.metadata
import logging
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from viewseek.files.text import read_bytes, reading
from viewseek.plugins.definitions import Kind, Plugin, plugin_of
from viewseek.schemas.errors import InputError

_log = logging.getLogger(__name__)
_ENTRY_POINTS = "viewseek.plugins"


class Plugins:
    def __init__(self, files: Iterable[str] = (), given: Iterable[Plugin] = ()) -> None:
        """One that is named wins over an installed one of the same name."""
        named = [own for file in dict.fromkeys(files) for own in _of_file(Path(file).expanduser())]
        self._by_key = _distinct(_installed()) | _distinct([*named, *given])

    def of_kind(self, kind: Kind) -> dict[str, Plugin]:
        return {name: plugin for (own, name), plugin in self._by_key.items() if own == kind}


def described(error: BaseException) -> str:
    """A fault in users' code, with the innermost line that is theirs."""
    ours = str(Path(__file__).parents[1])
    frames = [own for own in traceback.extract_tb(error.__traceback__) if not own.filename.startswith(ours)]
    theirs = [own for own in frames if own.filename == frames[0].filename]
    place = f" (line {theirs[-1].lineno}, in {theirs[-1].name})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


def _distinct(plugins: Iterable[Plugin]) -> dict[tuple[Kind, str], Plugin]:
    by_key: dict[tuple[Kind, str], Plugin] = {}
    for plugin in plugins:
        if by_key.setdefault((plugin.kind, plugin.name), plugin) != plugin:
            raise InputError(f"two plugins define the {plugin.kind} '{plugin.name}'")
    return by_key


def _marked_in(found: object) -> list[Plugin]:
    return list(filter(None, map(plugin_of, vars(found).values() if isinstance(found, ModuleType) else [found])))


def _of_file(path: Path) -> list[Plugin]:
    """Under a name of its own, so that a file called schemas.py or json.py hides no module."""
    with reading(path, "a Python file"):
        source = read_bytes(path)
    module = ModuleType(f"viewseek_plugin_{hashlib.sha256(bytes(path.absolute())).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path.absolute()), module
    try:
        exec(compile(source, module.__file__, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path}: {described(error)}") from error
    if not (plugins := _marked_in(module)):
        raise InputError(f"{path}: has no function marked with @viewseek.arm, benchmark or metric")
    return plugins


def _installed() -> list[Plugin]:
    plugins = []
    for entry in importlib.metadata.entry_points(group=_ENTRY_POINTS):
        try:
            plugins += _marked_in(entry.load())
        except Exception as error:  # one broken package must not stop every job
            _log.warning("The installed plugin %s is left out: %s", entry.name, described(error))
    return plugins
