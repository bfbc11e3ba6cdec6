"""What is known of the views that can answer a question."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from viewseek.ring.reader import read_ring_data
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import RingFile, RingItem

_log = logging.getLogger(__name__)
PairKey = tuple[str, str]


def pair_key(scene_id: str, question: str) -> PairKey:
    """Active and Passive questions pair by scene and text, not by index."""
    return scene_id, " ".join(question.casefold().split())


def read_with_evidence(data: Path, allowed_folders: Sequence[str] = ()) -> list[RingFile]:
    """SATE-Bench's Passive file is looked for beside its Active one, even when only that is named."""
    files, others = read_ring_data(data, allowed_folders), []
    sibling = data.parent / data.name.replace("active", "passive")
    if data.is_file() and sibling != data and sibling.is_file():
        try:
            others = read_ring_data(sibling, allowed_folders)
        except InputError as error:
            _log.warning("No evidence is taken from %s", error)
    passive = _passive_by_key(item for file in (*files, *others) for item in file.items)
    return [replace(file, items=tuple(_with_evidence(item, passive) for item in file.items)) for file in files]


def _passive_by_key(items: Iterable[RingItem]) -> dict[PairKey, RingItem]:
    passive = [item for item in items if item.setting == "passive"]
    return {pair_key(item.question.scene_id, item.question.text): item for item in reversed(passive)}


def _with_evidence(item: RingItem, passive: Mapping[PairKey, RingItem]) -> RingItem:
    """Without evidence of its own, it takes the views of its Passive pair, if that has the same ring."""
    pair = passive.get(pair_key(item.question.scene_id, item.question.text))
    if item.evidence_views or pair is None or len(pair.question.frames) != len(item.question.frames):
        return item
    return replace(item, evidence_views=pair.question.passive_views)
