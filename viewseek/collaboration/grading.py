"""From the agents' outcome to an episode's row."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from viewseek.queries.situation_frame import as_situation, as_standpoint
from viewseek.schemas.collaboration import QueryOutcome, ScanItem, Standpoint
from viewseek.schemas.queries import TASK_BY_BENCHMARK
from viewseek.schemas.tables import EpisodeRow, QueryRow
from viewseek.scoring.answers import ANSWER_PROTOCOLS
from viewseek.scoring.cleaning import clean_answer
from viewseek.scoring.grounding import iou
from viewseek.scoring.situations import situation_hits

_HIT_IOU = 0.25


def grade(item: ScanItem, outcome: QueryOutcome) -> QueryRow:
    query, answer, task = item.question, outcome.answer, TASK_BY_BENCHMARK[item.benchmark]
    frames = [shot.frame for own in outcome.trace.rounds for shot in own.shots]
    row = QueryRow(
        item_id=query.item_id,
        scene_id=query.scene_id,
        task=task,
        question=f"{query.situation} {query.text}".strip(),
        answer=json.dumps(item.truth.references, ensure_ascii=False) if item.truth.references else None,
        status=outcome.status,
        prediction=None if answer is None else _as_text(answer),
        correct=None,
        steps=len(outcome.trace.rounds),
        pred_bbox=None,
        gt_bbox=None,
        best_iou=None,
        position=None,
        rotation=None,
        error_class=None,
        real_views=len(frames) - frames.count(None),
        rendered_views=frames.count(None),
        view_time_s=outcome.view_time_s,
        floor_area_m2=item.scene.floor_area_m2,
        trace=json.dumps(asdict(outcome.trace), ensure_ascii=False),
    )
    if task == "grounding":
        _grade_object(row, item, outcome)
    elif task == "situation":
        _grade_situation(row, item, answer)
    elif task == "question" and item.truth.references:
        references = [clean_answer(text) for text in item.truth.references]
        is_exact = ANSWER_PROTOCOLS["llava3d"].matches(clean_answer(str(answer)), references)["em"]
        row["correct"] = answer is not None and is_exact
    return row


def prediction_record(row: EpisodeRow) -> dict[str, Any]:
    """The row as a record of a prediction file."""
    names = ("item_id", "scene_id", "prediction", "pred_bbox", "gt_bbox", "position", "rotation")
    return {name: row[name] for name in names}


def _as_text(answer: int | str | Standpoint) -> str:
    return json.dumps(asdict(answer)) if isinstance(answer, Standpoint) else str(answer)


def _grade_object(row: QueryRow, item: ScanItem, outcome: QueryOutcome) -> None:
    boxes, chosen = item.scene.boxes, outcome.answer
    row["pred_bbox"] = list(boxes[chosen]) if isinstance(chosen, int) else None
    if item.target_box is None:
        return
    overlaps = {own: iou(np.array(box), np.array(item.target_box)) for own, box in boxes.items()}
    is_by_id = item.benchmark == "nr3d" and item.scene.has_true_ids
    right = {item.truth.target_id} if is_by_id else {own for own, overlap in overlaps.items() if overlap >= _HIT_IOU}
    row["answer"], row["gt_bbox"] = str(item.truth.target_id), list(item.target_box)
    row["correct"], row["best_iou"] = chosen in right, max(overlaps.values())
    shown = {object_id for own in outcome.trace.rounds for shot in own.shots for object_id in shot.marked_ids}
    if not right:
        row["error_class"] = "detection"
    elif chosen is None:
        row["error_class"] = "other"
    elif chosen not in right:
        row["error_class"] = "perception" if right & shown else "planning"


def _grade_situation(row: QueryRow, item: ScanItem, answer: object) -> None:
    frame, truth = item.scene.world_from_situation, item.truth.situation
    guesses = [as_situation(answer, frame)] if isinstance(answer, Standpoint) else []
    for guess in guesses:
        row["position"], row["rotation"] = list(guess.position_m), list(guess.rotation_xyzw)
    if truth is not None:
        hits = situation_hits(truth, guesses)
        row["answer"], row["correct"] = _as_text(as_standpoint(truth, frame)), hits["acc_1m"] and hits["acc_30deg"]
