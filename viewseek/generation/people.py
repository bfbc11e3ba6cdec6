"""Clothed people in named poses. A person faces +x, with the left hand towards +y."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from viewseek.generation.shapes import Colour, Part, Shape, ball, box, joined, limb, motion, rod, turned
from viewseek.schemas.cameras import Array, transformed

SHIRTS: dict[str, Colour] = {
    "red": (215, 25, 30),
    "blue": (25, 90, 235),
    "green": (25, 165, 60),
    "yellow": (250, 220, 30),
    "purple": (125, 40, 190),
    "pink": (255, 150, 200),
    "white": (250, 250, 250),
    "black": (28, 28, 30),
}
_SKINS = ((248, 208, 178), (228, 176, 136), (192, 136, 96), (142, 96, 66))
_HAIRS = ((32, 26, 22), (84, 52, 28), (190, 150, 72), (120, 60, 30))
_TROUSERS = ((62, 72, 96), (88, 88, 92), (104, 80, 58), (140, 128, 100))
_DARK = (30, 26, 26)

# A limb's two segments, each as (forward, outward, up).
_Limb = tuple[tuple[float, float, float], tuple[float, float, float]]
_HANGING: _Limb = ((0, 0.2, -1), (0.2, 0.1, -1))
_STRAIGHT: _Limb = ((0, 0.06, -1), (0, 0.03, -1))
_RAISED: _Limb = ((0.05, 0.5, 1), (0.05, 0.2, 1))


@dataclass(frozen=True)
class Pose:
    left_arm: _Limb = _HANGING
    right_arm: _Limb | None = None  # None mirrors the left
    legs: _Limb = _STRAIGHT
    lean_rad: float = 0.0


POSES = {
    "Standing with both arms down": Pose(),
    "Raising one hand above the head": Pose(right_arm=_RAISED),
    "Raising both hands above the head": Pose(_RAISED),
    "Stretching both arms out to the sides": Pose(((0, 1, 0.03), (0, 1, 0.03))),
    "Standing with hands on hips": Pose(((-0.1, 0.9, -0.8), (0.2, -0.9, -0.75))),
    "Sitting on the floor": Pose(((-0.35, 0.3, -1), (-0.2, 0.2, -1)), legs=((1, 0.2, 0.25), (1, 0.15, -0.3))),
    "Kneeling": Pose(legs=((0.1, 0.12, -1), (-1, 0.03, 0.1))),
    "Bending forward": Pose(((0.15, 0.1, -1), (0.1, 0, -1)), lean_rad=1.3),
}
_OFFERING = Pose(right_arm=((0.3, 0.5, -1), (1, 0.7, 0.35)))
_CARRYING = Pose(right_arm=((0, 0.35, -1), (0.05, 0.3, -1)))


def _umbrella() -> Shape:
    canopy = turned([(0.52, 0.88), (0.42, 1.03), (0.23, 1.14), (0.0, 1.18)], (20, 150, 160), sides=8)
    return joined([canopy, rod((0, 0, -0.1), (0, 0, 1.26), 0.016, _DARK)])


def _balloon() -> Shape:
    orange = (255, 130, 20)
    knot = rod((0, 0, 0.66), (0, 0, 0.74), 0.03, orange, 0.01)
    return joined([rod((0, 0, 0), (0, 0, 0.7), 0.008, _DARK), knot, ball((0, 0, 0.95), (0.19, 0.19, 0.24), orange)])


def _flag() -> Shape:
    stripes = [
        box((0, -0.28, height), (0.015, 0.54, 0.13), colour)
        for height, colour in ((0.68, (240, 120, 20)), (0.81, (245, 245, 245)), (0.94, (20, 140, 150)))
    ]
    return joined([rod((0, 0, -0.25), (0, 0, 1.04), 0.016, (110, 75, 40)), *stripes]).moved(motion(yaw_rad=0.7))


def _broom() -> Shape:
    bristles = rod((0, 0, -1.12), (0, 0, -0.74), 0.17, (222, 184, 80), 0.05)
    band = rod((0, 0, -0.82), (0, 0, -0.76), 0.08, (170, 40, 30), 0.065)
    return joined([rod((0, 0, -0.75), (0, 0, 0.35), 0.02, (130, 85, 45)), bristles, band])


def _briefcase() -> Shape:
    clasps = [box((x, 0, -0.13), (0.05, 0.135, 0.05), (235, 200, 90)) for x in (-0.15, 0.15)]
    handle = [rod((x, 0, -0.09), (0, 0, 0), 0.014, _DARK) for x in (-0.08, 0.08)]
    return joined([box((0, 0, -0.27), (0.52, 0.12, 0.37), (112, 58, 26)), *clasps, *handle])


# Each is built around the hand that holds it.
HELD_THINGS: dict[str, tuple[Callable[[], Shape], Pose]] = {
    "umbrella": (_umbrella, _OFFERING),
    "balloon": (_balloon, _OFFERING),
    "flag": (_flag, _OFFERING),
    "broom": (_broom, _OFFERING),
    "briefcase": (_briefcase, _CARRYING),
}


def person(shirt: str, pose_or_held: str, rng: random.Random) -> tuple[Shape, Shape | None]:
    """The body, standing on z = 0, and what it holds."""
    build_held, pose = HELD_THINGS.get(pose_or_held) or (None, POSES[pose_or_held])
    skin, trousers, cloth = rng.choice(_SKINS), rng.choice(_TROUSERS), SHIRTS[shirt]
    lean = motion(pitch_rad=pose.lean_rad)
    shapes = [ball((0, 0, 0), (0.125, 0.18, 0.13), trousers), _trunk(cloth, skin, rng).moved(lean)]
    for side, arm in ((1, pose.left_arm), (-1, pose.right_arm or pose.left_arm)):
        shoulder = transformed(lean, (0, side * 0.205, 0.47))
        elbow, hand = _joints(shoulder, arm, side, 0.29, 0.28)
        sleeve = limb(shoulder, elbow, 0.062, 0.05, cloth).as_part(Part.SHIRT)
        shapes += [sleeve, limb(elbow, hand, 0.042, 0.033, skin), ball(hand, 0.05, skin)]
        hip = np.array([0, side * 0.09, -0.03])
        knee, ankle = _joints(hip, pose.legs, side, 0.43, 0.42)
        shoe = ball(ankle + np.array([0.06 if pose.legs[1][0] >= 0 else -0.08, 0, -0.03]), (0.13, 0.058, 0.05), _DARK)
        shapes += [limb(hip, knee, 0.09, 0.067, trousers), limb(knee, ankle, 0.067, 0.05, trousers), shoe]
    body = joined(shapes)
    grounded = motion((0, 0, -body.vertices[:, 2].min()))
    return body.moved(grounded), build_held().moved(grounded @ motion(hand)) if build_held else None


def _joints(root: Array, segments: _Limb, side: int, *lengths_m: float) -> tuple[Array, Array]:
    first, second = (
        np.multiply(direction, (1, side, 1)) / np.linalg.norm(direction) * length
        for direction, length in zip(segments, lengths_m, strict=True)
    )
    return root + first, root + first + second


def _trunk(cloth: Colour, skin: Colour, rng: random.Random) -> Shape:
    profile = [(0.0, 0.02), (0.18, 0.02), (0.17, 0.18), (0.2, 0.4), (0.185, 0.5), (0.07, 0.555), (0.0, 0.555)]
    chest = turned(profile, cloth)
    chest.vertices[:, 0] *= 0.7
    hair = rng.choice(_HAIRS)
    head = [
        ball((0.01, 0, 0.72), (0.11, 0.1, 0.128), skin),
        ball((-0.022, 0, 0.755), (0.115, 0.109, 0.112), hair),
        ball((0.118, 0, 0.705), (0.022, 0.017, 0.024), skin),
        ball((0.1, 0, 0.655), (0.012, 0.034, 0.009), (150, 50, 50)),
        *(ball((0.1, y, 0.738), (0.014, 0.02, 0.016), (250, 250, 250)) for y in (-0.042, 0.042)),
        *(ball((0.108, y, 0.738), 0.011, _DARK) for y in (-0.043, 0.043)),
    ]
    if rng.random() < 0.4:
        head.append(ball((-0.065, 0, 0.67), (0.075, 0.112, 0.15), hair))
    neck = rod((0, 0, 0.53), (0.005, 0, 0.64), 0.047, skin)
    return joined([chest.as_part(Part.SHIRT), neck, joined(head).as_part(Part.HEAD)])
