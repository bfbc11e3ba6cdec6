"""The frames of a record: those that it lists, or those in its scene's folder."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from viewseek.files.paths import Confinement, listed_path
from viewseek.files.values import structured
from viewseek.ring.options import as_text
from viewseek.schemas.limits import MAX_VIEWS

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif")
_BETWEEN_PATHS = re.compile(rf"({'|'.join(map(re.escape, _IMAGE_SUFFIXES))})\s*[;|,\n]", re.I)


class ViewFiles:
    """Errors are `ValueError`s that begin with the field."""

    def __init__(self, folder: Path, other_folders: Iterable[str | Path]) -> None:
        self._folder, self._confinement = folder, Confinement([folder, *other_folders])
        self._by_folder: dict[Path, list[tuple[list[int], Path]]] = {}

    def of(self, record: Mapping[str, Any]) -> tuple[Path, ...]:
        field = "image_paths" if "image_paths" in record else "image_folder"
        try:
            frames = self._listed(record[field]) if field == "image_paths" else self._found(record)
            if len(frames) > MAX_VIEWS:
                raise ValueError(f"has more than {MAX_VIEWS} views")
        except (ValueError, OSError) as error:
            raise ValueError(f"{field} {error}") from error
        return frames

    def candidate_folders(self, record: Mapping[str, Any]) -> list[Path]:
        if "image_folder" in record:
            return [self._path(as_text(record["image_folder"]))]
        scene = as_text(record.get("scene"))
        names = [f"{as_text(record['dataset'])}/{scene}", scene] if "dataset" in record else [scene]
        return [self._path(f"{parent}{name}") for name in names for parent in ("images/", "views/", "")]

    def _path(self, listed: str) -> Path:
        return self._confinement.checked(listed_path(self._folder, listed))

    def _listed(self, value: Any) -> tuple[Path, ...]:
        paths = structured(value)
        if isinstance(paths, str):  # a comma may also be part of a name
            paths = [own for own in _BETWEEN_PATHS.sub("\\1\0", paths).split("\0") if own.strip()]
        if not isinstance(paths, list) or not paths or not all(isinstance(own, str) for own in paths):
            raise ValueError("must be a list of file paths")
        return tuple(map(self._path, paths))

    def _found(self, record: Mapping[str, Any]) -> tuple[Path, ...]:
        candidates = self.candidate_folders(record)
        if (folder := next(filter(Path.is_dir, candidates), None)) is None:
            is_named = "image_folder" in record
            raise ValueError(f"{'' if is_named else 'or image_paths is needed, since '}{candidates[0]} is no folder")
        if folder not in self._by_folder:
            self._by_folder[folder] = _numbered_images(folder)
        numbers, frames = zip(*self._by_folder[folder], strict=True)
        varying = [own for own in zip(*numbers, strict=True) if len(set(own)) > 1]
        counted = list(varying[0]) if len(varying) == 1 and varying[0][0] <= len(frames) else []
        # A lost file would silently renumber the views after it.
        if counted and counted not in (list(range(n, n + len(frames))) for n in (0, 1)) and "num_views" not in record:
            raise ValueError(f"{folder} has the views {counted}; if none is missing, say so in num_views")
        return frames


def _numbered_images(folder: Path) -> list[tuple[list[int], Path]]:
    """In the order of their numbers, so view_10 follows view_9."""
    paths = [own for own in folder.glob("[!.]*") if own.suffix.lower() in _IMAGE_SUFFIXES]
    if not paths:
        raise ValueError(f"{folder} holds no image")
    numbered = sorted(([int(digits) for digits in re.findall(r"\d+", own.stem)], own) for own in paths)
    patterns = {re.sub(r"\d+", "#", own.stem.casefold()) for own in paths}
    if len(patterns) > 1 or len({tuple(numbers) for numbers, _ in numbered}) < len(paths):
        names = ", ".join(own.name for _, own in numbered[:8])
        raise ValueError(f"{folder} has images whose order is unclear ({names}); number them, or list image_paths")
    return numbered
