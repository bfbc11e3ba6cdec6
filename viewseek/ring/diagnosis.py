"""Why a model failed, as functions of episode rows."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from viewseek.schemas.tables import EpisodeRow

ABSTENTION_OPENING = "The queried entity does not exist or is not visible"
ERROR_CLASSES = (
    "answered_at_start",
    "stopped_before_evidence",
    "saw_evidence",
    "evidence_unknown",
    "out_of_turns",
    "no_choice",
)
ERROR_KINDS = (
    *("undercount", "overcount", "false_positive", "false_negative", "left_right_flip"),
    *("wrong_abstention", "missed_abstention", "other", "no_answer"),
)
_FAULTS = {
    "does not look": "answered_at_start",
    "looks in the wrong place": "stopped_before_evidence",
    "sees and cannot combine": "saw_evidence",
    "does not stop": "out_of_turns",
    "gives no usable reply": "no_choice",
}
_CONFIDENCE_BINS = 10


def error_class(row: EpisodeRow) -> str | None:
    """For an episode in which the model could move."""
    if row["correct"]:
        return None
    if row["status"] != "answered":
        return "out_of_turns" if row["status"] == "out_of_turns" else "no_choice"
    if not row["moves"]:
        return "answered_at_start"
    return {None: "evidence_unknown", True: "saw_evidence", False: "stopped_before_evidence"}[row["saw_evidence"]]


def error_kind(row: EpisodeRow) -> str | None:
    """From the wording of the chosen and the right option."""
    if row["correct"]:
        return None
    options = json.loads(row["options"])
    if row["prediction"] not in options or row["answer"] not in options:
        return "no_answer" if row["prediction"] is None else "other"
    chosen, right = (options[row[name]].casefold().strip(" .") for name in ("prediction", "answer"))
    if _abstains(chosen) or _abstains(right):
        return "wrong_abstention" if _abstains(chosen) else "missed_abstention"
    if chosen.isdecimal() and right.isdecimal():
        return "undercount" if float(chosen) < float(right) else "overcount"
    if {chosen, right} == {"yes", "no"}:
        return "false_positive" if chosen == "yes" else "false_negative"
    mirrored = re.sub(r"\b(left|right)\b", lambda side: "right" if side[0] == "left" else "left", chosen)
    return "left_right_flip" if mirrored == right else "other"


def diagnose(episodes: Sequence[EpisodeRow], *, can_move: bool) -> dict[str, Any]:
    kinds = Counter(filter(None, map(error_kind, episodes)))
    figures = {"error_kinds": dict(kinds.most_common()), "abstention": _abstention(episodes)}
    return (_walk_errors(episodes) if can_move else {}) | figures | {"calibration": _calibration(episodes)}


def _walk_errors(episodes: Sequence[EpisodeRow]) -> dict[str, Any]:
    classes = Counter(filter(None, map(error_class, episodes)))
    known = [row for row in episodes if row["saw_evidence"] is not None]
    faults = {fault: classes[name] for fault, name in _FAULTS.items()}
    return {
        "error_classes": {name: classes[name] for name in ERROR_CLASSES},
        # Most of the errors must agree, or the name would say more than is known.
        "main_fault": next((fault for fault, n in faults.items() if 2 * n > classes.total()), None),
        "evidence": {
            "known_share": len(known) / len(episodes) if episodes else None,
            "seen_share": fmean(row["saw_evidence"] for row in known) if known else None,
            "is_estimate": not all(row["is_evidence_exact"] for row in known),
        },
    }


def _abstains(option_text: str) -> bool:
    return option_text.casefold().startswith(ABSTENTION_OPENING.casefold())


def _abstention(episodes: Sequence[EpisodeRow]) -> dict[str, int]:
    counts = {"offered": 0, "chosen": 0, "right_answer": 0, "rightly_chosen": 0}
    for row in episodes:
        letters = [letter for letter, text in json.loads(row["options"]).items() if _abstains(text)]
        chosen, right = row["prediction"] in letters, row["answer"] in letters
        for name, holds in zip(counts, (bool(letters), chosen, right, chosen and right), strict=True):
            counts[name] += holds
    return counts


def _calibration(episodes: Sequence[EpisodeRow]) -> dict[str, Any] | None:
    stated = [row for row in episodes if row["confidence"] is not None]
    if not stated:
        return None
    by_bin: dict[int, list[EpisodeRow]] = {}
    for row in sorted(stated, key=lambda row: row["confidence"]):
        by_bin.setdefault(min(int(row["confidence"] * _CONFIDENCE_BINS + 1e-9), _CONFIDENCE_BINS - 1), []).append(row)
    bins = [
        {
            "n": len(own),
            "confidence": fmean(row["confidence"] for row in own),
            "accuracy": fmean(row["correct"] for row in own),
        }
        for own in by_bin.values()
    ]
    error = sum(own["n"] * abs(own["confidence"] - own["accuracy"]) for own in bins) / len(stated)
    return {"n": len(stated), "expected_error": error, "bins": bins}
