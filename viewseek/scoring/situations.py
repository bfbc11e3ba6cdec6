"""Scoring SQA3D's situation estimates."""

import math
from collections.abc import Sequence
from typing import Any

from scipy.spatial.transform import Rotation

from viewseek.files.text import reading
from viewseek.files.values import structured
from viewseek.queries.reader import parse_situation
from viewseek.schemas.queries import Situation
from viewseek.scoring.predictions import Prediction
from viewseek.scoring.result import Scores, averaged

_MAX_GUESSES = 3


def situation_hits(truth: Situation, guesses: Sequence[Situation]) -> dict[str, bool]:
    """The best position and the best rotation may come from different guesses, as in the official scorer."""
    distance_m = min((math.dist(truth.position_m[:2], guess.position_m[:2]) for guess in guesses), default=math.inf)
    turns_deg = [abs(_yaw_deg(truth) - _yaw_deg(guess)) for guess in guesses]
    angle_deg = min((min(turn, 360 - turn) for turn in turns_deg), default=math.inf)
    return {
        "acc_0.5m": distance_m < 0.5,
        "acc_1m": distance_m < 1,
        "acc_15deg": angle_deg < 15,
        "acc_30deg": angle_deg < 30,
    }


def score_situations(predictions: Sequence[Prediction]) -> Scores:
    guesses = [_guesses(prediction) for prediction in predictions]
    truths = [prediction.item.situation for prediction in predictions]
    scores = averaged([situation_hits(truth, own) for truth, own in zip(truths, guesses, strict=True) if truth])
    if (most := max(map(len, guesses))) > 1:
        scores.notes.append(f"the best of up to {most} guesses counts, which does not compare with single guesses")
    return scores


def _yaw_deg(situation: Situation) -> float:
    return float(Rotation.from_quat(situation.rotation_xyzw).as_rotvec(degrees=True)[2])


def _guesses(prediction: Prediction) -> list[Situation]:
    def listed(value: Any) -> list[Any]:
        value = structured(value)
        is_single = isinstance(value, dict) or (value and not isinstance(value[0], list | dict))
        return [value] if is_single else list(value or ())

    positions = prediction.read(("pred_pos", "position", "positions"), listed)
    rotations = prediction.read(("pred_rot", "rotation", "rotations"), listed)
    with reading(prediction.where, "a usable prediction"):
        if len(positions) != len(rotations) or len(positions) > _MAX_GUESSES:
            raise ValueError(f"it may have up to {_MAX_GUESSES} positions, each with a rotation")
        return list(map(parse_situation, positions, rotations))
