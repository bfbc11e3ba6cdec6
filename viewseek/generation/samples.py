"""Single-view training samples in SATE-Bench's layout, from rooms that no test question is about."""

import io
import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from viewseek.generation.queries import Record
from viewseek.generation.questions import ABSTENTION
from viewseek.generation.scene import staged
from viewseek.rendering.renderer import Renderer
from viewseek.schemas.training import MOVE_OPTION

_VALIDATION_EVERY = 8


@dataclass(frozen=True)
class TrainingRoom:
    samples: list[Record]
    files: dict[str, bytes]


def generate_training_room(seed: int, number: int, renderer: Renderer) -> TrainingRoom:
    """Each question comes once with a view that suffices and once with one that does not, so its text tells nothing."""
    rng, scene = random.Random(f"viewseek training room {seed} {number}"), f"train{number:04d}"
    staging, samples = staged(rng, renderer), []
    can_show_absence = bool(frozenset.intersection(*staging.whole_room))
    for question in staging.questions:
        sufficient = frozenset.intersection(*question.needs)
        if not sufficient or question.answer == ABSTENTION or ("Yes" in question.options and not can_show_absence):
            continue
        texts = [*(text for text in question.options if text != ABSTENTION), MOVE_OPTION]
        for kind, views, answer in (("passive", sufficient, question.answer), ("active", question.starts, MOVE_OPTION)):
            options = dict(zip("ABCDE", rng.sample(texts, len(texts)), strict=False))
            asked = {"question_name": question.task, "question": question.text, "options": options}
            asked["answer"] = next(letter for letter, text in options.items() if text == answer)
            shown = {
                "image_path": f"images/{scene}/view_{rng.choice(sorted(views))}.jpg",
                "view_suffices": kind == "passive",
            }
            samples.append({"dataset": f"viewseek-seed-{seed}", "scene": scene, "type": kind, **asked, **shown})
    name, files = renderer.add(staging.room.lit_mesh()), {}
    for view, camera in enumerate(staging.room.layout.cameras, start=1):
        if (path := f"images/{scene}/view_{view}.jpg") in {sample["image_path"] for sample in samples}:
            [lit] = renderer.render(name, [camera.resized(1280, 720)])
            Image.fromarray(lit.colour).reduce(2).save(jpeg := io.BytesIO(), "JPEG", quality=90)
            files[path] = jpeg.getvalue()
    return TrainingRoom(samples, files)


def write_samples(folder: Path, rooms: Iterable[TrainingRoom]) -> int:
    """Every eighth room, from the second, is for validation. Returns the number of samples."""
    splits: dict[str, list[Record]] = {"train": [], "val": []}
    for number, room in enumerate(rooms):
        for name, data in room.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        splits["val" if number % _VALIDATION_EVERY == 1 else "train"] += room.samples
    for name, samples in splits.items():
        if samples:
            lines = [json.dumps({"index": index} | sample) for index, sample in enumerate(samples)]
            (folder / f"{name}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    return sum(map(len, splits.values()))
