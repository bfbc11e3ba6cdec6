"""Scoring a prediction file against a benchmark."""

from pathlib import Path
from typing import Any

from tabulate import tabulate

from viewseek.queries.reader import read_queries
from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import Benchmark
from viewseek.scoring.answers import ANSWER_PROTOCOLS, CONVERSATION_PROTOCOLS, score_answers, score_conversations
from viewseek.scoring.grounding import NR3D_PROTOCOLS, score_nr3d, score_scanrefer
from viewseek.scoring.predictions import read_predictions
from viewseek.scoring.situations import score_situations
from viewseek.scoring.true_objects import TrueObjects
from viewseek.scoring.unique import UNIQUE_RULES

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
_NOT_SCORES = ("benchmark", "protocol", "absent", "splits", "notes")


def score_file(
    data: Path, prediction_file: Path, protocol: str | None, scenes: Path | None, whole_split: Path | None
) -> dict[str, Any]:
    queries = read_queries(data)
    benchmark, offered = queries.benchmark, _PROTOCOLS[queries.benchmark]
    if (protocol := protocol or offered[0]) not in offered:
        raise InputError(f"{benchmark} has no protocol '{protocol}' (choose from {', '.join(offered)})")
    predictions, truth = read_predictions(prediction_file, queries), TrueObjects(scenes) if scenes else None
    match benchmark:
        case "scanrefer":
            scores = score_scanrefer(
                queries, predictions, protocol, truth, read_queries(whole_split) if whole_split else None
            )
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
    described = {"benchmark": benchmark, "protocol": protocol, "absent": absent}
    return described | scores.overall | {"splits": scores.splits, "notes": scores.notes}


def format_scores(result: dict[str, Any]) -> str:
    overall = {name: value for name, value in result.items() if name not in _NOT_SCORES}
    rows = [{"split": name} | scores for name, scores in {"overall": overall, **result["splits"]}.items()]
    heading = f"{result['benchmark']}, protocol {result['protocol']}"
    return "\n".join([heading, "", tabulate(rows, "keys", floatfmt=".2f"), "", *result["notes"]]).rstrip()
