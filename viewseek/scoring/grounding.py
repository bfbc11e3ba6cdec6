"""Scoring boxes and chosen objects: ScanRefer and Nr3D."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viewseek.files.values import is_blank, structured, whole_number
from viewseek.schemas.cameras import Array
from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import QuerySet
from viewseek.scoring.predictions import Prediction
from viewseek.scoring.result import Scores, averaged
from viewseek.scoring.true_objects import TrueObjects
from viewseek.scoring.unique import RuleUnavailableError, unique_splits

NR3D_PROTOCOLS = ("official", "iou")
_BOX_FIELDS = ("pred_bbox", "pred_box", "bbox")
_CHOICE_FIELDS = ("predicted_id", "pred_id", "prediction")
_TRUE_BOX_FIELDS = ("gt_bbox", "gt_box")
_UNION_EPSILON = 1e-8  # the official scorer's; it makes an exact 0.5 a miss


def iou(one: Array, other: Array) -> float:
    """Of axis-aligned boxes, each a centre and a size."""
    low = np.maximum(one[:3] - one[3:] / 2, other[:3] - other[3:] / 2)
    high = np.minimum(one[:3] + one[3:] / 2, other[:3] + other[3:] / 2)
    shared = (high - low).clip(0).prod()
    return float(shared / (one[3:].prod() + other[3:].prod() - shared + _UNION_EPSILON))


def score_scanrefer(
    queries: QuerySet,
    predictions: Sequence[Prediction],
    rule: str,
    truth: TrueObjects | None,
    whole_split: QuerySet | None,
) -> Scores:
    """The rule changes the splits only."""
    items = [prediction.item for prediction in predictions]
    splits: Sequence[Sequence[str]] = ()
    try:
        splits, note = (
            unique_splits(items, rule, queries, whole_split, truth),
            f"Unique and Multiple follow the {rule} rule",
        )
    except RuleUnavailableError as need:
        note = f"no Unique or Multiple: the {rule} rule needs {need}"
        if rule in ("official", "vlm-grounder") and all(item.splits for item in items):
            splits, note = (
                [item.splits for item in items],
                "Unique and Multiple are the file's own flags, by the vlm-grounder rule",
            )
            note += f"; the official rule needs {need}" if rule == "official" else ""
    scores = _score_boxes(predictions, splits, truth, ids_are_true_objects=False)
    scores.notes.append(note)
    return scores


def score_nr3d(predictions: Sequence[Prediction], protocol: str, truth: TrueObjects | None) -> Scores:
    splits = [prediction.item.splits for prediction in predictions]
    if protocol == "iou":
        scores = _score_boxes(predictions, splits, truth, ids_are_true_objects=True)
        for own in (scores.overall, *scores.splits.values()):
            own["accuracy"] = own["acc25"]
        scores.hits["accuracy"] = scores.hits["acc25"]
    else:
        choices = [prediction.read(_CHOICE_FIELDS, _choice) for prediction in predictions]
        pairs = zip(choices, predictions, strict=True)
        scores = averaged([{"accuracy": choice == prediction.item.target_id} for choice, prediction in pairs], splits)
    if outside := sum(not prediction.item.is_official for prediction in predictions):
        scores.notes.append(f"{outside} of the scored utterances are outside ReferIt3D's official filter")
    return scores


def _score_boxes(
    predictions: Sequence[Prediction],
    splits: Sequence[Sequence[str]],
    truth: TrueObjects | None,
    *,
    ids_are_true_objects: bool,
) -> Scores:
    boxes = [_predicted_box(prediction, truth if ids_are_true_objects else None) for prediction in predictions]
    overlaps = [
        0.0 if box is None else iou(box, _true_box(own, truth)) for box, own in zip(boxes, predictions, strict=True)
    ]
    scores = averaged([{"acc25": overlap >= 0.25, "acc50": overlap >= 0.5} for overlap in overlaps], splits)
    if truth is None:
        scores.notes.append("true boxes were taken from the prediction file; pass --scenes to take them from the scans")
    if missing := sum(box is None for box in boxes):
        scores.notes.append(f"{missing} predictions have no box and count as misses")
    return scores


def _predicted_box(prediction: Prediction, choosable: TrueObjects | None) -> Array | None:
    if prediction.has(*_BOX_FIELDS) or choosable is None:
        return prediction.read(_BOX_FIELDS, _box)
    choice = prediction.read(_CHOICE_FIELDS, _choice)
    chosen = None if choice is None else choosable.in_scene(prediction.item.query.scene_id).get(choice)
    return None if chosen is None else np.concatenate([chosen.centre, chosen.size])


def _true_box(prediction: Prediction, truth: TrueObjects | None) -> Array:
    if truth is not None:
        target = truth.target(prediction.item.query.scene_id, prediction.item.target_id)
        return np.concatenate([target.centre, target.size])
    box = prediction.read(_TRUE_BOX_FIELDS, _box) if prediction.has(*_TRUE_BOX_FIELDS) else None
    if box is None:
        raise InputError(
            f"{prediction.where}: it has no gt_bbox; pass --scenes, so that true boxes come from the scans"
        )
    return box


def _choice(value: Any) -> int | None:
    return None if is_blank(value) else whole_number(value)


def _box(value: Any) -> Array | None:
    """A centre and a size, or the eight corners of ScanRefer's submissions."""
    if is_blank(value) or structured(value) == []:
        return None
    box = np.asarray(structured(value), float)
    if box.shape == (8, 3):
        box = np.concatenate([(box.min(axis=0) + box.max(axis=0)) / 2, np.ptp(box, axis=0)])
    if box.shape != (6,) or not np.isfinite(box).all() or (box[3:] < 0).any():
        raise ValueError("a box is a centre and a size of finite numbers, or eight corners")
    return box
