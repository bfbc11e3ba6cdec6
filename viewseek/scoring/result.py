"""A score, with all that is needed to say what it is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from tabulate import tabulate

from viewseek.statistics.clustered import Interval

_NOT_SCORES = ("benchmark", "protocol", "absent", "splits", "notes", "ci95")


@dataclass
class Scores:
    """Percentages, and `n`."""

    overall: dict[str, float]
    splits: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    hits: dict[str, list[bool]] = field(default_factory=dict)  # for each prediction
    ci95: dict[str, Interval] = field(default_factory=dict)


def averaged(hits: Sequence[Mapping[str, bool]], splits: Sequence[Sequence[str]] = ()) -> Scores:
    """`hits` and `splits` have an entry for each question."""
    hits_by_split = defaultdict(list)
    for own_hits, names in zip(hits, splits, strict=bool(splits)):
        for name in names:
            hits_by_split[name].append(own_hits)
    by_split = {name: _percentages(own) for name, own in sorted(hits_by_split.items())}
    return Scores(_percentages(hits), by_split, hits={name: [own[name] for own in hits] for name in hits[0]})


def as_percentages(interval: Interval) -> Interval:
    return interval and [100 * end for end in interval]


def overall_scores(result: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in result.items() if name not in _NOT_SCORES}


def score_table(result: Mapping[str, Any]) -> str:
    overall = overall_scores(result)
    rows = [{"split": name} | scores for name, scores in {"overall": overall, **result["splits"]}.items()]
    intervals = [f"{name} {own[0]:.1f} to {own[1]:.1f}" for name, own in result["ci95"].items() if own]
    return tabulate(rows, "keys", floatfmt=".2f") + f"\n\n95% intervals, by scene: {', '.join(intervals)}" * bool(
        intervals
    )


def _percentages(hits: Sequence[Mapping[str, bool]]) -> dict[str, float]:
    return {"n": len(hits)} | {name: 100 * fmean(own[name] for own in hits) for name in hits[0]}
