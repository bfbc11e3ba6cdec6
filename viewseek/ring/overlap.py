"""Whether a checkpoint was trained on the scenes that it is tested on."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import RingItem
from viewseek.schemas.training import CARD, AdapterCard, Sample

_DIGEST_CHARACTERS, _SHORTEST_SEQUENCE_NAME, _SCENES_SHOWN = 12, 6, 5


def card_for(samples: Sequence[Sample]) -> AdapterCard:
    return AdapterCard(
        scenes=sorted({f"{own.dataset}/{own.scene}".lstrip("/") for own in samples if own.scene}),
        image_names=sorted({f"{own.dataset}/{own.image.name}" for own in samples if not own.scene}),
        image_digests=sorted({own.image_digest[:_DIGEST_CHARACTERS] for own in samples}),
    )


def read_card(model: str | None) -> AdapterCard | None:
    if not model or not (path := Path(model, CARD)).is_file():
        return None
    try:
        return AdapterCard.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged; remove it and pass --reply-format boxed") from error


def describe_overlap(card: AdapterCard, items: Iterable[RingItem], frame_digests: Mapping[Path, str]) -> str | None:
    """By scene id or an identical image. SATE-Bench's samples name no scene, but their images name the sequence."""
    frames = {item.question.scene_id: item.question.frames for item in items}
    scenes, digests = set(card.scenes), set(card.image_digests)

    def is_shared(scene_id: str) -> bool:
        dataset, sequence, *_ = [*scene_id.split("/"), ""]
        names = card.image_names if len(sequence) >= _SHORTEST_SEQUENCE_NAME else ()
        return (
            scene_id in scenes
            or any(frame_digests.get(frame, "")[:_DIGEST_CHARACTERS] in digests for frame in frames[scene_id])
            or any(name.startswith(f"{dataset}/") and sequence in name for name in names)
        )

    if not (shared := list(filter(is_shared, frames))):
        return None
    examples = ", ".join(shared[:_SCENES_SHOWN])
    return f"{len(shared)} of {len(frames)} test scenes overlap the training data, such as {examples}"
