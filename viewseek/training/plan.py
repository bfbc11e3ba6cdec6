"""From training settings to a checked plan, before any model is loaded."""

import importlib.util
import logging
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from viewseek.files.paths import Confinement
from viewseek.ring.check import check_ring_files
from viewseek.ring.overlap import card_for, describe_overlap
from viewseek.ring.reader import has_ring_files, read_ring_data
from viewseek.runs.identity import digest, without_upload_folder
from viewseek.schemas.errors import InputError
from viewseek.schemas.models import ServedModel
from viewseek.schemas.training import AdapterCard, Sample, TrainSettings
from viewseek.training.samples import find_splits, read_samples

_log = logging.getLogger(__name__)
# What may change between one sitting and the next.
_NOT_IDENTITY = {
    *("data", "model", "out", "test", "skip_missing", "allow_files_under", "accelerator", "vllm_memory_share"),
    *("steps", "patience", "action_weights", "evaluation"),
}


@dataclass(frozen=True)
class TrainingData:
    train: list[Sample]
    validation: list[Sample]
    card: AdapterCard
    test: Path | None


@dataclass(frozen=True)
class TrainingPlan:
    settings: TrainSettings  # with `workers` and `use_vllm` decided
    model: ServedModel
    data: TrainingData

    @property
    def identity(self) -> dict[str, Any]:
        samples = [
            [own.question, own.options, own.answer, own.image_digest] for own in self.data.train + self.data.validation
        ]
        chosen = self.settings.model_dump(mode="json", exclude=_NOT_IDENTITY)
        model = {"name": without_upload_folder(self.model.name), "weights_revision": self.model.weights_revision}
        return chosen | {"model": model, "data": digest(samples)}


def check_training_data(settings: TrainSettings) -> TrainingData:
    if not all(map(importlib.util.find_spec, ("trl", "tensorboard"))):
        raise InputError("training needs viewseek's `train` extra (uv sync --extra train)")
    files, splits = find_splits(Path(settings.data).expanduser()), []
    confinement = Confinement([settings.data, files[0].parent, *settings.allow_files_under])
    for file in files:
        samples, skipped = read_samples(file, confinement, skip_missing=settings.skip_missing) if file else ([], 0)
        splits.append(samples)
        if skipped:
            _log.warning("%s: %d samples are skipped for their images", file, skipped)
    train, validation = splits
    if files[1] is None:
        _log.warning("There is no val.json beside %s, so there is no validation and no early stopping", files[0])
    if settings.validation_limit and len(validation) > settings.validation_limit:
        validation = random.Random(0).sample(validation, settings.validation_limit)
    card, test = card_for(train), _test_data(settings, files[0])
    if test is not None:
        ring = read_ring_data(test, settings.allow_files_under)
        overlap = describe_overlap(
            card, [item for own in ring for item in own.items], check_ring_files(ring).frame_digests
        )
        _log.warning("%s: %s", test, overlap or "no test scene overlaps the training data")
    elif settings.action_weights:
        raise InputError("a sweep evaluates each checkpoint; name the ring questions with --test")
    return TrainingData(train, validation, card, test)


def refuse_uneven_batches(plan: TrainingPlan) -> None:
    settings = plan.settings
    prompts, rest = divmod(settings.batch * settings.accumulation * (settings.workers or 1), settings.rollouts)
    if rest or not prompts:
        raise InputError(f"batch x accumulation x workers must be a multiple of rollouts ({settings.rollouts})")
    if prompts > len(plan.data.train):
        raise InputError(f"{settings.data}: a step takes {prompts} samples, and it has {len(plan.data.train)}")


def _test_data(settings: TrainSettings, train_file: Path) -> Path | None:
    if settings.test:
        return Path(settings.test).expanduser()
    above = train_file.absolute().parent.parent
    return next(
        (
            own
            for own in (above, above / "benchmark")
            if (own / "spatial_active.json").is_file() and has_ring_files(own)
        ),
        None,
    )
