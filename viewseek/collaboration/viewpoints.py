"""From a viewpoint on the floor plan to a camera, and the arms' ways to pick viewpoints without a model."""

import math
import random
from collections.abc import Mapping, Sequence

import numpy as np

from viewseek.collaboration.free_space import FreeSpace
from viewseek.schemas.cameras import Array, look_at
from viewseek.schemas.collaboration import Placement, Standpoint, Viewpoint
from viewseek.schemas.scene import SceneObject

_EYE_M, _LOWEST_M, _HIGHEST_M, _HEADROOM_M = 1.5, 1.0, 1.9, 0.3
_PITCH_DEG, _STEEPEST_DEG = -20.0, 75.0
_NEAR_M, _FAR_M = 1.0, 2.0  # beyond the edge of what is looked at


def place(viewpoint: Viewpoint, objects: Mapping[int, SceneObject], space: FreeSpace) -> Placement:
    """The camera looks slightly down at the objects aimed at. Its heading stays the planner's, right or wrong."""
    asked = viewpoint.standpoint
    xy_m, height_m, pitch_deg = np.array([asked.x_m, asked.y_m]), space.floor_m + _EYE_M, _PITCH_DEG
    aim = np.mean([objects[own].centre for own in viewpoint.aimed_ids], axis=0) if viewpoint.aimed_ids else None
    if aim is not None:
        height_m = aim[2] - math.dist(xy_m, aim[:2]) * math.tan(math.radians(_PITCH_DEG))
    ceiling_m = min(space.floor_m + _HIGHEST_M, space.high[2] - _HEADROOM_M)
    height_m = float(max(space.floor_m + _LOWEST_M, min(height_m, ceiling_m)))
    spot = space.nearest_spot(xy_m, height_m)
    if aim is not None:
        pitch_deg = math.degrees(math.atan2(aim[2] - height_m, math.dist(spot, aim[:2])))
    standpoint = Standpoint(float(spot[0]), float(spot[1]), asked.heading_deg % 360)
    pitch_deg = max(-_STEEPEST_DEG, min(pitch_deg, _STEEPEST_DEG))
    return Placement(standpoint, height_m, pitch_deg, viewpoint.aimed_ids, math.dist(spot, xy_m))


def world_from_placement(placement: Placement) -> Array:
    at, pitch = placement.standpoint, math.radians(placement.pitch_deg)
    heading, eye = math.radians(at.heading_deg), np.array([at.x_m, at.y_m, placement.height_m])
    forward = (math.cos(heading) * math.cos(pitch), math.sin(heading) * math.cos(pitch), math.sin(pitch))
    return look_at(eye, eye + forward)


def standpoint_of(world_from_camera: Array) -> Standpoint:
    heading_deg = math.degrees(math.atan2(world_from_camera[1, 2], world_from_camera[0, 2])) % 360
    return Standpoint(float(world_from_camera[0, 3]), float(world_from_camera[1, 3]), heading_deg)


def random_viewpoints(count: int, space: FreeSpace, rng: random.Random) -> list[Viewpoint]:
    spots = space.spots(space.floor_m + _EYE_M)
    chosen = [spots[int(rng.random() * len(spots))] for _ in range(count)]
    return [Viewpoint(Standpoint(float(x_m), float(y_m), 360 * rng.random())) for x_m, y_m in chosen]


def co_visible_viewpoints(count: int, candidates: Sequence[SceneObject], round_number: int) -> list[Viewpoint]:
    """Half are far views of all the candidates; half are near views of one, in turn."""
    centres = np.array([thing.centre[:2] for thing in candidates])
    middle, far_count = centres.mean(axis=0), count // 2
    far_m = float(np.linalg.norm(centres - middle, axis=1).max()) + _FAR_M
    viewpoints = [_facing(middle, far_m, 360 * number / far_count, ()) for number in range(far_count)]
    near_count = count - far_count
    for number in range(near_count * (round_number - 1), near_count * round_number):
        lap, turn = divmod(number, len(candidates))
        thing = candidates[turn]
        outward_deg = math.degrees(math.atan2(*(thing.centre[:2] - middle)[::-1]))
        near_m = float(thing.size[:2].max()) / 2 + _NEAR_M
        viewpoints.append(_facing(thing.centre[:2], near_m, outward_deg + 90 * lap, (thing.id,)))
    return viewpoints


def _facing(target: Array, distance_m: float, heading_deg: float, aimed_ids: tuple[int, ...]) -> Viewpoint:
    x_m = target[0] - distance_m * math.cos(math.radians(heading_deg))
    y_m = target[1] - distance_m * math.sin(math.radians(heading_deg))
    return Viewpoint(Standpoint(float(x_m), float(y_m), heading_deg), aimed_ids)
