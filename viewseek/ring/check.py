"""Finding all that is wrong with ring data, before any model is called."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from viewseek.images.decode import UnreadableImageError, content_digest, read_image_file, verify_decodes
from viewseek.schemas.ring import Problem, RingFile


@dataclass(frozen=True)
class Findings:
    problems: list[Problem]
    frame_digests: dict[Path, str]  # of the readable frames


def check_ring_files(files: Sequence[RingFile], known_digests: Mapping[Path, str] | None = None) -> Findings:
    uses = [
        (file.path, item.question.item_id, item.setting, item.needed_frames) for file in files for item in file.items
    ]
    problems = [problem for file in files for problem in file.problems]
    all_uses = uses + [(problem.file, problem.item_id, problem.setting, problem.frames) for problem in problems]
    frames = list(dict.fromkeys(frame for *_, frames in all_uses for frame in frames))
    results: dict[Path, str | UnreadableImageError] = dict(known_digests or {})
    results |= digest_frames([frame for frame in frames if frame not in results])
    problems += dict.fromkeys(
        Problem(path, item_id, f"frame {_as_listed(frame, path)} {results[frame]}", setting)
        for path, item_id, setting, frames in all_uses
        for frame in frames
        if isinstance(results[frame], UnreadableImageError)
    )
    return Findings(problems, {frame: result for frame, result in results.items() if isinstance(result, str)})


def digest_frames(frames: Iterable[Path]) -> dict[Path, str | UnreadableImageError]:
    distinct = list(dict.fromkeys(frames))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(distinct, pool.map(_digest_or_fault, distinct), strict=True))


def causes_by_item(problems: Iterable[Problem]) -> dict[tuple[Path, str], str]:
    grouped: dict[tuple[Path, str], dict[str, None]] = {}
    for problem in problems:
        grouped.setdefault((problem.file, problem.item_id), {})[problem.cause] = None
    in_order = sorted(grouped, key=lambda key: (key[0], len(key[1]), key[1]))
    return {key: "; ".join(grouped[key]) for key in in_order}


def describe_problems(problems: Iterable[Problem]) -> list[str]:
    """One line for each faulty item."""
    return [f"{file}: item {item_id}: {causes}" for (file, item_id), causes in causes_by_item(problems).items()]


def describe_file(file: RingFile, problems: Iterable[Problem]) -> str:
    faulty = {problem.item_id for problem in problems if problem.file == file.path}
    sound = [item.question for item in file.items if item.question.item_id not in faulty]
    scenes, tasks = {question.scene_id for question in sound}, {question.task for question in sound}
    return (
        f"{file.path}: {len(sound)} {' and '.join(file.settings)} questions can be run "
        f"({len(scenes)} scenes, {len(tasks)} tasks); {len(faulty) or 'none'} faulty"
    )


def _digest_or_fault(frame: Path) -> str | UnreadableImageError:
    try:
        data = read_image_file(frame)
        verify_decodes(data)
    except UnreadableImageError as error:
        return UnreadableImageError(str(error))  # without the traceback, which holds the file's bytes
    return content_digest(data)


def _as_listed(frame: Path, annotation_file: Path) -> Path:
    folder = Path(os.path.normpath(annotation_file.absolute().parent))
    return frame.relative_to(folder) if frame.is_relative_to(folder) else frame
