"""The leave-one-scene-out jackknife, with Student's t on one fewer degrees of freedom than there are scenes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from viewseek.schemas.cameras import Array

Interval = list[float] | None  # None with fewer than two scenes
_NOISE = 1e-12


@dataclass(frozen=True)
class Difference:
    difference: float
    ci95: Interval
    p_value: float | None
    n: int


def mean_interval(values: ArrayLike, scenes: Sequence[str], groups: Sequence[str] | None = None) -> Interval:
    """With `groups`, of the mean of the groups' means."""
    if len(set(scenes)) < 2:
        return None
    return jackknife_interval(*_means(values, scenes, groups))


def proportion_interval(hits: ArrayLike, scenes: Sequence[str], groups: Sequence[str] | None = None) -> Interval:
    """Wilson's, for the number of independent questions that would vary as much. It has a width also at 0 and 1."""
    if (scene_count := len(set(scenes))) < 2:
        return None
    share, left_out = _means(hits, scenes, groups)
    spread = share * (1 - share)
    count = min(len(scenes), spread / max(_variance(left_out), _NOISE)) if spread else scene_count
    pull = _quantile(scene_count) ** 2 / count
    centre, reach = share + pull / 2, math.sqrt(pull * spread + pull**2 / 4)
    return [max(0.0, (centre - reach) / (1 + pull)), min(1.0, (centre + reach) / (1 + pull))]


def jackknife_interval(estimate: float, left_out: ArrayLike) -> list[float]:
    """`left_out` holds the estimate without each scene in turn."""
    reach = _quantile(np.size(left_out)) * math.sqrt(_variance(np.asarray(left_out)))
    return [estimate - reach, estimate + reach]


def within(interval: Interval, low: float, high: float = math.inf) -> Interval:
    return interval and [max(low, interval[0]), min(high, interval[1])]


def paired_difference(differences: Sequence[float], scenes: Sequence[str]) -> Difference:
    """Tests that the mean of the pairs' differences is 0."""
    if (scene_count := len(set(scenes))) < 2:
        return Difference(float(np.mean(differences)), None, None, len(scenes))
    mean, left_out = _means(differences, scenes)
    if (error := math.sqrt(_variance(left_out))) > _NOISE:
        p_value = float(2 * special.stdtr(scene_count - 1, -abs(mean) / error))
    else:  # every scene differs alike, as fair coins would this often
        p_value = 1.0 if abs(mean) < _NOISE else 2.0 ** (1 - scene_count)
    return Difference(mean, within(jackknife_interval(mean, left_out), -1, 1), p_value, len(scenes))


def _means(values: ArrayLike, scenes: Sequence[str], groups: Sequence[str] | None = None) -> tuple[float, Array]:
    rows = np.unique(scenes, return_inverse=True)[1]
    columns = np.unique(groups, return_inverse=True)[1] if groups else np.zeros_like(rows)
    sums, counts = np.zeros((2, rows.max() + 1, columns.max() + 1))
    np.add.at(sums, (rows, columns), np.asarray(values, float))
    np.add.at(counts, (rows, columns), 1)
    other_sums, other_counts = sums.sum(axis=0) - sums, counts.sum(axis=0) - counts
    left_out = (other_sums / np.maximum(other_counts, 1)).sum(axis=1) / (other_counts > 0).sum(axis=1)
    return float(np.mean(sums.sum(axis=0) / counts.sum(axis=0))), left_out


def _variance(left_out: Array) -> float:
    return float((len(left_out) - 1) * left_out.var())


def _quantile(scene_count: int) -> float:
    return float(special.stdtrit(scene_count - 1, 0.975))
