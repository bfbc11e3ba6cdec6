"""Copying what a job needs of data on S3 or GCS to this machine, from where the workers get it."""

import logging
import os
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from pyarrow import fs

from viewseek.files.paths import cache_folder
from viewseek.files.rows import SUFFIXES
from viewseek.files.text import reading
from viewseek.queries.reader import find_queries
from viewseek.ring.reader import read_ring_data, view_folders
from viewseek.runs.identity import digest
from viewseek.runs.store import is_uri, open_filesystem
from viewseek.schemas.errors import InputError
from viewseek.schemas.settings import EvalSettings

_log = logging.getLogger(__name__)
_DOWNLOADS_AT_ONCE = 16


def with_local_data(settings: EvalSettings) -> EvalSettings:
    """Only the frames and scans that the questions name are fetched, and a second job finds them there."""
    mirrors = {
        name: _Mirror(uri) for name in ("data", "scenes", "boxes") if is_uri(uri := getattr(settings, name) or "")
    }
    if not mirrors:
        return settings
    local = settings.model_copy(update={name: str(mirror.path) for name, mirror in mirrors.items()})
    data = Path(str(local.data)).expanduser()
    if "data" in mirrors and settings.benchmark:  # nothing tells what a plugin will read
        mirrors["data"].fetch([data])
        return local
    if "data" in mirrors:
        mirrors["data"].fetch_annotations()
    scene_ids = {item.query.scene_id for own in find_queries(data) for item in own.items[: settings.limit]}
    if not scene_ids and "data" in mirrors:
        mirrors["data"].fetch(view_folders(data))
        items = [item for file in read_ring_data(data) for item in file.items]
        mirrors["data"].fetch({frame for item in items for frame in item.question.frames})
    if scene_ids and "boxes" in mirrors:
        mirrors["boxes"].fetch([mirrors["boxes"].path])
    if scene_ids and (mirror := mirrors.get("scenes") or (None if settings.scenes else mirrors.get("data"))):
        places = [mirror.path, *mirror.path.parents[:2]]
        inner = ("", "scans", "posed_images") if settings.scenes else ("scans", "posed_images")
        mirror.fetch(place / name / scene_id for place in places for name in inner for scene_id in scene_ids)
    return local


class _Mirror:
    def __init__(self, uri: str) -> None:
        self._uri, parts = uri, urlsplit(uri)
        self._filesystem, remote = open_filesystem(uri)
        cache = cache_folder()
        self._root, self._prefix = cache / f"{parts.scheme}-{digest(parts.query)[:8]}", "/" * remote.startswith("/")
        self._bucket = self._root / parts.netloc
        self.path = self._root / remote.strip("/")

    def fetch_annotations(self) -> None:
        """Those beside a file, or in a folder and its folders. Copies of any that have since gone are removed."""
        with reading(self._uri, "data"):
            info = self._filesystem.get_file_info(self._remote(self.path))
            if info.type == fs.FileType.NotFound:
                raise InputError(f"{self._uri}: no such file or folder")
            folders = [self.path.parent if info.is_file else self.path]
            listed = self._listed(folders[0])
            folders += [] if info.is_file else [self._local(own) for own in listed if not own.is_file]
            listed += [own for folder in folders[1:] for own in self._listed(folder)]
            wanted = [
                own for own in listed if own.is_file and (own.path == info.path or own.path.lower().endswith(SUFFIXES))
            ]
            for stale in {path for folder in folders for path in folder.glob("*.*")} - set(map(self._local, listed)):
                if stale.is_file():
                    stale.unlink()
            self._download(wanted)

    def fetch(self, paths: Iterable[Path]) -> None:
        """Files or whole folders. One that is not there is left for the checks to name."""
        inside = [path for path in paths if self._bucket in path.parents]
        with reading(self._uri, "data"), ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            self._download([own for found in pool.map(self._files_at, inside) for own in found])

    def _files_at(self, path: Path) -> list[fs.FileInfo]:
        info = self._filesystem.get_file_info(self._remote(path))
        found = self._listed(path, recursive=True) if info.type == fs.FileType.Directory else [info]
        files = [own for own in found if own.is_file]
        for stale in filter(Path.is_file, {path, *path.rglob("[!.]*")} - set(map(self._local, files))):
            stale.unlink(missing_ok=True)
        return files

    def _download(self, files: list[fs.FileInfo]) -> None:
        if missing := [info for info in files if not self._is_current(info)]:
            _log.info(
                "Fetching %d file(s), %.0f MB, for %s", len(missing), sum(own.size for own in missing) / 1e6, self._uri
            )
            with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
                list(pool.map(self._copy, missing))

    def _is_current(self, info: fs.FileInfo) -> bool:
        path, theirs = self._local(info), (info.size, info.mtime_ns // 10**9)
        return path.is_file() and (path.stat().st_size, int(path.stat().st_mtime)) == theirs

    def _copy(self, info: fs.FileInfo) -> None:
        path = self._local(info)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{os.getpid()}-{path.name}")
        with self._filesystem.open_input_stream(info.path, compression=None) as source, draft.open("wb") as copy:
            shutil.copyfileobj(source, copy, 8 << 20)
        os.utime(draft, ns=(info.mtime_ns, info.mtime_ns))
        draft.replace(path)

    def _listed(self, folder: Path, *, recursive: bool = False) -> list[fs.FileInfo]:
        return list(self._filesystem.get_file_info(fs.FileSelector(self._remote(folder), recursive=recursive)))

    def _remote(self, path: Path) -> str:
        return self._prefix + path.relative_to(self._root).as_posix()

    def _local(self, info: fs.FileInfo) -> Path:
        if ".." in PurePosixPath(info.path).parts:
            raise InputError(f"{self._uri}: the object name {info.path} would leave the cache")
        return self._root / str(info.path).strip("/")
