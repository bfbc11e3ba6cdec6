"""A score, with all that is needed to say what it is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from tabulate import tabulate

_NOT_SCORES = ("benchmark", "protocol", "absent", "splits", "notes")


@dataclass
class Scores:
    """Percentages, and `n`."""

    overall: dict[str, float]
    splits: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def averaged(hits: Sequence[Mapping[str, bool]], splits: Sequence[Sequence[str]] = ()) -> Scores:
    """`hits` and `splits` have an entry for each question."""
    hits_by_split = defaultdict(list)
    for own_hits, names in zip(hits, splits, strict=bool(splits)):
        for name in names:
            hits_by_split[name].append(own_hits)
    return Scores(_percentages(hits), {name: _percentages(own) for name, own in sorted(hits_by_split.items())})


def score_table(result: dict[str, Any]) -> str:
    overall = {name: value for name, value in result.items() if name not in _NOT_SCORES}
    rows = [{"split": name} | scores for name, scores in {"overall": overall, **result["splits"]}.items()]
    return tabulate(rows, "keys", floatfmt=".2f")


def _percentages(hits: Sequence[Mapping[str, bool]]) -> dict[str, float]:
    return {"n": len(hits)} | {name: 100 * fmean(own[name] for own in hits) for name in hits[0]}
