"""Placing a cast on the floor so that its answers hold by wide margins. Rendering later checks what can be seen."""

import itertools
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from viewseek.generation.cast import BEARINGS_DEG, Cast
from viewseek.generation.furniture import OCCLUDER_WIDTH_M, THINGS
from viewseek.schemas.cameras import Array, Camera, Intrinsics, look_at

LENS = Intrinsics.from_field_of_view(960, 540, horizontal_deg=80)
WALL_GAP_M = 1.3
DISTANCE_MARGIN_M = 0.6
DEPTH_MARGIN_M = 1.0
BEARING_MARGIN_DEG = 20
_PERSON_RADIUS_M, _HELD_REACH_M, _GAP_M = 0.6, 0.8, 0.12
_NEAREST_WHOLE_M = 2.9  # anything nearer runs off the bottom of the picture
_CANDIDATES = 400

# Points on the floor are complex numbers, x + iy. A rule takes them, or arrays of them, by name.
_Rule = tuple[tuple[str, ...], Callable[..., Array]]
_Occluders = tuple[tuple[complex, float], ...]


@dataclass(frozen=True)
class Layout:
    size_m: tuple[float, float]
    door: complex
    cameras: tuple[Camera, ...]
    occluders: _Occluders  # centre and yaw in radians
    spots: dict[str, complex]
    yaws_rad: dict[str, float]


def counted_names(cast: Cast) -> list[str]:
    return [f"{cast.counted_label} {number}" for number in range(cast.count)]


def draw_layout(cast: Cast, rng: random.Random) -> Layout | None:
    """None when this attempt left no place for something."""
    size_m = (rng.uniform(10, 11.5), rng.uniform(9, 10.5))
    door = complex(-size_m[0] / 2, rng.uniform(-1.5, 1.5))
    cameras, occluders = _ring(cast.num_views, size_m, rng), _occluders(rng)
    radii_m = {person.name: _PERSON_RADIUS_M for person in cast.people[:2]}
    radii_m |= {label: THINGS[label][1] for label in cast.unique_labels}
    radii_m |= {person.name: _PERSON_RADIUS_M for person in cast.people}
    radii_m |= dict.fromkeys(counted_names(cast), THINGS[cast.counted_label][1])
    must_hide = {cast.people[0].name, cast.people[1].name, counted_names(cast)[0], cast.sought_label}
    must_hide |= {cast.sought_person.name if cast.sought_person else None}
    rules, numbers = _rules(cast, door, radii_m), np.random.default_rng(rng.getrandbits(64))
    pairs = [
        (cast.people[0].name, cast.by_distance_to_person[0]),
        cast.by_distance_to_thing[:2],
        (cast.people[1].name, cast.bearing[0]),
    ]
    spots: dict[str, complex] = {}
    # For each placed thing, the cameras that see all of it.
    clear_in = {"door": _open_shares(cameras, np.array([door]), 0.5, occluders)[:, 0] == 1}
    if not clear_in["door"].any():
        return None
    for name, radius_m in radii_m.items():
        reach_m = np.array(size_m) / 2 - WALL_GAP_M - radius_m / 2
        candidates = numbers.uniform(-reach_m, reach_m, (_CANDIDATES, 2)) @ (1, 1j)
        fits = _is_free(candidates, radius_m, spots, radii_m, occluders)
        for names, holds in rules:
            if name in names and all(other in spots or other == name for other in names):
                fits &= holds(*(spots.get(other, candidates) for other in names))
        candidates = candidates[fits]
        shares = _open_shares(cameras, candidates, radius_m, occluders)
        is_clear = (shares == 1) & (np.abs(candidates - _eyes(cameras)) > _NEAREST_WHOLE_M)
        still_clear = {}
        for other, spot in spots.items():
            covers, is_covered = _covering(_eyes(cameras), candidates, spot, radius_m + radii_m[other])
            is_clear &= ~is_covered
            still_clear[other] = clear_in[other][:, None] & ~covers
        still_clear[name] = is_clear
        if name == cast.people[1].name:
            shares = _open_shares(cameras, candidates, _HELD_REACH_M, occluders)
        fits = (shares == 0).any(axis=0) | (name not in must_hide)
        for group in [*([other] for other in still_clear), *pairs]:
            if all(other in still_clear for other in group):
                fits &= np.all([still_clear[other] for other in group], axis=0).any(axis=0)
        if not fits.any():
            return None
        chosen = np.argmax(fits)
        spots[name] = complex(candidates[chosen])
        clear_in = {other: clear[:, chosen] for other, clear in still_clear.items()}
    yaws_rad = {name: rng.uniform(-np.pi, np.pi) for name in spots}
    (label, bearing), viewer = cast.bearing, cast.people[1].name
    bearing_deg = BEARINGS_DEG[bearing] + rng.uniform(-BEARING_MARGIN_DEG, BEARING_MARGIN_DEG) / 2
    yaws_rad[viewer] = float(np.angle(spots[label] - spots[viewer]) - np.radians(bearing_deg))
    return Layout(size_m, door, cameras, occluders, spots, yaws_rad)


def _rules(cast: Cast, door: complex, radii_m: Mapping[str, float]) -> list[_Rule]:
    def nearer(anchor: str, near: str, far: str) -> _Rule:
        # The far thing's edge against the near thing's centre, so the answer holds by centres and by gaps.
        return (anchor, near, far), lambda a, n, f: abs(f - a) - radii_m[far] >= abs(n - a) + DISTANCE_MARGIN_M

    def before(near: str, far: str) -> _Rule:
        return (near, far), lambda n, f: np.minimum(f.real - n.real, abs(f - door) - abs(n - door)) >= DEPTH_MARGIN_M

    rules: list[_Rule] = []
    for anchor, near, *farther in ((cast.people[0].name, *cast.by_distance_to_person), cast.by_distance_to_thing):
        rules.append(((anchor, near), lambda a, n: abs(n - a) < 2.1))
        rules += [nearer(anchor, near, far) for far in farther]
    rules += [before(near, far) for near, far in itertools.pairwise(cast.by_depth_from_door)]
    rules.append(((cast.by_depth_from_door[0],), lambda spot: spot.real < -0.5))  # leaves room behind it
    rules.append(((cast.by_depth_from_door[1],), lambda spot: spot.real < 1.8))
    rules += [((label,), lambda spot: abs(np.angle(spot - door)) < 1.0) for label in cast.by_depth_from_door]
    rules.append(((cast.people[1].name, cast.bearing[0]), lambda viewer, thing: abs(abs(thing - viewer) - 2.6) < 1.1))
    return rules


def _ring(num_views: int, size_m: tuple[float, float], rng: random.Random) -> tuple[Camera, ...]:
    """Clockwise seen from above, so that the next camera is to the left."""
    first_rad, cameras = rng.uniform(0, 2 * np.pi), []
    for view in range(num_views):
        angle_rad = first_rad - 2 * np.pi * (view + rng.uniform(-0.1, 0.1)) / num_views
        outward = np.array([np.cos(angle_rad), np.sin(angle_rad)])
        eye = outward * np.min((np.array(size_m) / 2 - 0.2) / np.maximum(np.abs(outward), 1e-6))
        target = (rng.uniform(-0.4, 0.4), rng.uniform(-0.4, 0.4), 0.55)
        cameras.append(Camera(LENS, look_at((*eye, rng.uniform(2.3, 2.5)), target)))
    return tuple(cameras)


def _occluders(rng: random.Random) -> _Occluders:
    first_rad = rng.uniform(0, 2 * np.pi)
    angles_rad = [first_rad + 2 * np.pi * (index + rng.uniform(-0.1, 0.1)) / 3 for index in range(3)]
    return tuple(
        (complex(rng.uniform(1.4, 2.0) * np.exp(1j * angle)), angle + rng.uniform(-0.7, 0.7) + rng.choice((0, np.pi)))
        for angle in angles_rad
    )


def _is_free(
    candidates: Array,
    radius_m: float,
    spots: Mapping[str, complex],
    radii_m: Mapping[str, float],
    occluders: _Occluders,
) -> Array:
    is_free = np.ones(len(candidates), bool)
    for name, spot in spots.items():
        is_free &= np.abs(candidates - spot) > radius_m + radii_m[name] + _GAP_M
    for centre, yaw_rad in occluders:
        local = (candidates - centre) * np.exp(-1j * yaw_rad)
        is_free &= np.hypot(local.real, (np.abs(local.imag) - OCCLUDER_WIDTH_M / 2).clip(0)) > radius_m + 0.35
    return is_free


def _eyes(cameras: Sequence[Camera]) -> Array:
    return np.array([[complex(*camera.world_from_camera[:2, 3])] for camera in cameras])


def _open_shares(cameras: Sequence[Camera], spots: Array, radius_m: float, occluders: _Occluders) -> Array:
    """For each camera and spot: of the spot's middle and two edges, the share that is seen past the occluders."""
    eyes = _eyes(cameras)
    forwards = np.array([[complex(*camera.world_from_camera[:2, 2])] for camera in cameras])
    sights = (spots - eyes) * (1 + 1j * np.array([-1, 0, 1])[:, None, None] * radius_m / np.abs(spots - eyes))
    is_open = np.abs(np.angle(sights / forwards)) < np.arctan(LENS.width / 2 / LENS.fx)
    for centre, yaw_rad in occluders:
        start, step = (eyes - centre) * np.exp(-1j * yaw_rad), sights * np.exp(-1j * yaw_rad)
        reach = -start.real / step.real
        is_open &= ~((reach > 0) & (reach < 1) & (np.abs(start.imag + reach * step.imag) < OCCLUDER_WIDTH_M / 2))
    return np.asarray(is_open.mean(axis=0))


def _covering(eyes: Array, candidates: Array, spot: complex, radii_m: float) -> tuple[Array, Array]:
    """For each camera and candidate: whether it would stand in front of the spot, and whether behind it."""
    ratio = (candidates - eyes) / (spot - eyes)
    nearer_m = np.minimum(np.abs(candidates - eyes), np.abs(spot - eyes))
    is_in_line = np.abs(np.angle(ratio)) * nearer_m < 0.6 * radii_m
    return is_in_line & (np.abs(ratio) < 1), is_in_line & (np.abs(ratio) > 1)
