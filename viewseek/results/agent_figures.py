"""How the agents worked: rounds, time by step, views, incidents and causes of error."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import pyarrow as pa

from viewseek.schemas.collaboration import read_trace
from viewseek.schemas.tables import EpisodeRow
from viewseek.statistics.clustered import proportion_interval

LARGE_SCENE_M2 = 25
ERROR_CLASSES = ("detection", "planning", "perception", "other")
_LOPSIDED_SHARE = 0.05


def agent_figures(episodes: Sequence[EpisodeRow], turns: pa.Table) -> dict[str, Any]:
    """Fractions, or None where there is nothing to average over."""
    graded = [row for row in episodes if row["correct"] is not None]
    rounds, rendered = (sum(row[name] for row in episodes) for name in ("steps", "rendered_views"))
    views = rendered + sum(row["real_views"] for row in episodes)
    finished = {row["item_id"] for row in episodes}
    calls = turns.select(["item_id", "step", "latency_s", "prompt_tokens", "completion_tokens"]).to_pylist()
    seconds: Counter[str] = Counter()
    tokens = []
    for call in (call for call in calls if call["item_id"] in finished):
        seconds[call["step"]] += call["latency_s"]
        tokens.append(
            None if call["prompt_tokens"] is None else call["prompt_tokens"] + (call["completion_tokens"] or 0)
        )
    seconds["views"] = sum(row["view_time_s"] for row in episodes)
    best_ious = [row["best_iou"] for row in episodes if row["best_iou"] is not None]
    by_size: dict[str, list[bool]] = {"small": [], "large": []}
    for row in graded:
        by_size["large" if row["floor_area_m2"] >= LARGE_SCENE_M2 else "small"].append(row["correct"])
    classes = Counter(row["error_class"] for row in episodes)
    return {
        "total_samples": len(episodes),
        "accuracy": _mean([row["correct"] for row in graded]),
        "ci95": {
            "accuracy": proportion_interval([row["correct"] for row in graded], [row["scene_id"] for row in graded])
        },
        "avg_rounds": _mean([row["steps"] for row in episodes]),
        "rounds": {str(number): n for number, n in sorted(Counter(row["steps"] for row in episodes).items())},
        "seconds_per_round": {step: total / rounds for step, total in seconds.items() if rounds},
        "tokens_per_episode": None if None in tokens or not episodes else sum(filter(None, tokens)) / len(episodes),
        "views": views,
        "rendered_share": rendered / views if views else None,
        "incidents": dict(Counter(own.kind for row in episodes for own in read_trace(row["trace"]).incidents)),
        "error_classes": {name: classes[name] for name in ERROR_CLASSES} if best_ious else None,
        "unavoidable": {f"acc{percent}": _mean([own < percent / 100 for own in best_ious]) for percent in (25, 50)},
        "by_scene_size": {size: {"n": len(own), "accuracy": _mean(own)} for size, own in by_size.items()},
    }


def agent_notes(metrics: Mapping[str, Any], identity: Mapping[str, Any]) -> Iterator[str]:
    if not metrics["total_samples"]:
        return
    if metrics["scores"] is None:
        yield "the data has no answers, so nothing is scored; `viewseek export` writes the submission file"
    if identity["benchmark"] == "scanrefer" and identity["boxes"] is None and metrics["scores"]:
        yield "the agents chose among the true boxes; published ScanRefer scores use a detector's (see --boxes)"
    rounds = ", ".join(f"{n} took {number}" for number, n in metrics["rounds"].items())
    yield f"rounds: {metrics['avg_rounds']:.2f} on average ({rounds})"
    if seconds := metrics["seconds_per_round"]:
        yield f"seconds a round: {', '.join(f'{step} {value:.1f}' for step, value in seconds.items())}"
    if (share := metrics["rendered_share"]) is not None:
        yield f"{share:.0%} of {metrics['views']:,} views were rendered"
        if min(share, 1 - share) < _LOPSIDED_SHARE and identity["arm"] not in ("no-real", "no-rendered"):
            kind = "real" if share > 0.5 else "rendered"
            yield f"WARNING: hardly a view was {kind}, so this is nearly the no-{kind} arm (see agents.match_threshold)"
    if classes := metrics["error_classes"]:
        yield f"errors by cause: {_counted(classes)}"
    if identity["boxes"] and (lost := metrics["unavoidable"])["acc25"] is not None:
        yield f"no proposal could hit {lost['acc25']:.1%} of the targets at IoU 0.25, and {lost['acc50']:.1%} at 0.5"
    if metrics["incidents"]:
        yield f"incidents: {_counted(metrics['incidents'])}"


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in counts.items())


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
