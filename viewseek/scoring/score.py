"""Scoring predictions against a benchmark."""

from collections.abc import Sequence
from typing import Any

from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import Benchmark, QuerySet
from viewseek.scoring.answers import ANSWER_PROTOCOLS, CONVERSATION_PROTOCOLS, score_answers, score_conversations
from viewseek.scoring.grounding import NR3D_PROTOCOLS, score_nr3d, score_scanrefer
from viewseek.scoring.predictions import Prediction
from viewseek.scoring.result import as_percentages, score_table
from viewseek.scoring.situations import score_situations
from viewseek.scoring.true_objects import TrueObjects
from viewseek.scoring.unique import UNIQUE_RULES
from viewseek.statistics.clustered import proportion_interval

# The default first.
_PROTOCOLS: dict[Benchmark, tuple[str, ...]] = {
    "scanrefer": UNIQUE_RULES,
    "nr3d": NR3D_PROTOCOLS,
    "sqa3d": tuple(ANSWER_PROTOCOLS),
    "scanqa": tuple(ANSWER_PROTOCOLS),
    "sqa3d-situation": ("official",),
    "3dllm-dialog": CONVERSATION_PROTOCOLS,
    "3dllm-planning": CONVERSATION_PROTOCOLS,
}


def chosen_protocol(benchmark: Benchmark, protocol: str | None, *, has_true_ids: bool = True) -> str:
    offered = _PROTOCOLS[benchmark]
    if benchmark == "nr3d" and not has_true_ids:
        if protocol == "official":
            raise InputError("Nr3D's official protocol compares ids, and a detector's are not ScanNet's; use iou")
        offered = ("iou",)
    if protocol not in (None, *offered):
        raise InputError(f"{benchmark} has no protocol '{protocol}' (choose from {', '.join(offered)})")
    return protocol or offered[0]


def score_predictions(
    queries: QuerySet,
    predictions: Sequence[Prediction],
    protocol: str,
    truth: TrueObjects | None,
    whole_split: QuerySet | None,
) -> dict[str, Any]:
    benchmark = queries.benchmark
    match benchmark:
        case "scanrefer":
            scores = score_scanrefer(queries, predictions, protocol, truth, whole_split)
        case "nr3d":
            scores = score_nr3d(predictions, protocol, truth)
        case "sqa3d" | "scanqa":
            scores = score_answers(queries, predictions, protocol)
        case "sqa3d-situation":
            scores = score_situations(predictions)
        case _:
            scores = score_conversations(queries, predictions, protocol)
    if absent := len(queries.items) - len(predictions):
        caveat = "; CIDEr weighs words by those that are, so it does not compare with the whole set's" * (
            "cider" in scores.overall
        )
        scores.notes.insert(
            0, f"{absent} of {len(queries.items)} questions have no prediction and are not scored{caveat}"
        )
    scenes = [prediction.item.query.scene_id for prediction in predictions]
    ci95 = {name: as_percentages(proportion_interval(own, scenes)) for name, own in scores.hits.items()} | scores.ci95
    described = {"benchmark": benchmark, "protocol": protocol, "absent": absent}
    return described | scores.overall | {"ci95": ci95, "splits": scores.splits, "notes": scores.notes}


def format_scores(result: dict[str, Any]) -> str:
    heading = f"{result['benchmark']}, protocol {result['protocol']}"
    return "\n".join([heading, "", score_table(result), "", *result["notes"]]).rstrip()
