"""A run's predictions in its benchmark's own layout."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from viewseek.schemas.queries import Benchmark
from viewseek.schemas.tables import EpisodeRow

_CORNER_SIGNS = np.array(list(itertools.product((1, -1), repeat=3)))[[0, 2, 6, 4, 1, 3, 7, 5]]


def submission(benchmark: Benchmark, episodes: Sequence[EpisodeRow], *, has_true_ids: bool) -> list[dict[str, Any]]:
    """An episode with no answer keeps its record, so that a server's denominator is ours."""
    records = []
    for row in episodes:
        item_id, answer = row["item_id"], row["prediction"]
        record: dict[str, Any] = {"scene_id": row["scene_id"]}
        match benchmark:
            case "scanrefer":
                record |= _scanrefer_key(item_id) | {"bbox": _corners(row["pred_bbox"])}
            case "nr3d":
                record |= {"assignmentid": item_id, "pred_bbox": row["pred_bbox"]}
                record |= {"predicted_id": None if answer is None else int(answer)} if has_true_ids else {}
            case "scanqa":
                record |= {"question_id": item_id, "answer_top10": [answer or ""], "bbox": _corners(None)}
            case "sqa3d":
                record |= {"question_id": int(item_id) if item_id.isdecimal() else item_id, "answer": answer}
            case "sqa3d-situation":
                record |= {"item_id": item_id, "position": row["position"], "rotation": row["rotation"]}
            case _:
                record |= {"item_id": item_id, "prediction": answer}
        records.append(record)
    return records


def _scanrefer_key(item_id: str) -> dict[str, str]:
    if item_id.count("|") != 2:
        return {"item_id": item_id}  # the subsets have no ann_id
    _, object_id, ann_id = item_id.split("|")
    return {"object_id": object_id, "ann_id": ann_id}


def _corners(box: Sequence[float] | None) -> list[list[float]]:
    """With no box, one of no size, which hits nothing."""
    centre, size = np.reshape(box or [0.0] * 6, (2, 3))
    corners: list[list[float]] = (centre + _CORNER_SIGNS * size / 2).tolist()
    return corners
