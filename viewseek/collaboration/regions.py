"""Sharing a round's views among several Perception Agents."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from viewseek.schemas.cameras import Array
from viewseek.schemas.collaboration import Shot
from viewseek.schemas.scene import SceneObject

_AHEAD_M = 1.5


def by_region(shots: Sequence[Shot], candidates: Sequence[SceneObject], count: int) -> list[list[Shot]]:
    """Regions are strips across the candidates' wider spread, with equally many in each. Empty ones are left out."""
    centres = np.array([thing.centre[:2] for thing in candidates])
    axis = int(np.argmax(np.ptp(centres, axis=0)))
    borders_m = np.quantile(centres[:, axis], np.arange(1, count) / count)
    objects = {thing.id: thing for thing in candidates}
    regions: list[list[Shot]] = [[] for _ in range(count)]
    for shot in shots:
        regions[int(np.searchsorted(borders_m, _looked_at(shot, objects)[axis]))].append(shot)
    return [region for region in regions if region]


def _looked_at(shot: Shot, objects: Mapping[int, SceneObject]) -> Array:
    if centres := [objects[own].centre[:2] for own in shot.planned.aimed_ids if own in objects]:
        return np.asarray(np.mean(centres, axis=0))
    at, heading = shot.standpoint, math.radians(shot.standpoint.heading_deg)
    return np.array([at.x_m + _AHEAD_M * math.cos(heading), at.y_m + _AHEAD_M * math.sin(heading)])
