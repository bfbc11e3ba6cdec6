"""Reading SATE-Bench's train.json and val.json."""

from dataclasses import replace
from pathlib import Path

from viewseek.files.paths import Confinement, listed_path
from viewseek.files.rows import Row, read_rows
from viewseek.files.text import reading
from viewseek.files.values import identifier, truth
from viewseek.images.decode import UnreadableImageError
from viewseek.ring.check import digest_frames
from viewseek.ring.options import parse_answer, parse_options
from viewseek.schemas.errors import InputError
from viewseek.schemas.training import MOVE_OPTION, Sample

_FAULTS_SHOWN = 10


def find_splits(data: Path) -> tuple[Path, Path | None]:
    """The training file, and the validation file beside it."""
    for train in (data, data / "train.json", data / "train/train.json"):
        if train.is_file():
            validation = train.with_name("val.json")
            return train, validation if validation.is_file() and validation != train else None
    raise InputError(f"{data}: holds no train.json" if data.exists() else f"{data}: no such file or folder")


def read_samples(path: Path, confinement: Confinement, *, skip_missing: bool) -> tuple[list[Sample], int]:
    """Also returns how many were skipped for their images."""
    rows, samples = read_rows(path), []
    if "image_paths" in rows[0]:
        raise InputError(f"{path}: holds ring questions for `viewseek eval`; training reads train.json")
    for position, row in enumerate(rows):
        with reading(f"{path}, record {position + 1}", "a training sample"):
            samples.append(_sample(row, position, path.absolute().parent, confinement))
    digests = digest_frames([sample.image for sample in samples])
    faults = [
        f"{path}: item {sample.item_id}: image {sample.image} {digests[sample.image]}"
        for sample in samples
        if isinstance(digests[sample.image], UnreadableImageError)
    ]
    if faults and (not skip_missing or len(faults) == len(samples)):
        advice = "No model was loaded. Correct them, or train on the rest with --skip-missing."
        raise InputError(
            "\n".join([f"{len(faults)} of {len(samples)} samples lack their image:", *faults[:_FAULTS_SHOWN], advice])
        )
    sound = [replace(own, image_digest=digest) for own in samples if isinstance(digest := digests[own.image], str)]
    return sound, len(faults)


def _sample(row: Row, position: int, folder: Path, confinement: Confinement) -> Sample:
    answer = parse_answer(row["answer"], options := parse_options(row["options"]))
    moves = [
        letter for letter, text in options.items() if text.casefold().rstrip(".") == MOVE_OPTION.casefold().rstrip(".")
    ]
    if len(moves) != 1:
        raise ValueError(f"one option must be '{MOVE_OPTION}'")
    return Sample(
        item_id=identifier(row.get("index", position)),
        dataset=str(row.get("dataset") or "").strip(),
        scene=identifier(row["scene"]) if row.get("scene") else None,
        question=row["question"].strip(),
        options=options,
        answer=answer,
        move_letter=moves[0],
        image=confinement.checked(listed_path(folder, row["image_path"])),
        view_suffices=truth(row.get("view_suffices", answer != moves[0])),
    )
