"""Building coloured surfaces from boxes, rods and balls."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from viewseek.schemas.cameras import Array, look_at, transformed

Colour = tuple[int, int, int]
_ROD_SIDES = 10


class Part(IntEnum):
    """The parts of a person that must be seen to tell who it is."""

    OTHER = 0
    SHIRT = 1
    HEAD = 2


@dataclass(frozen=True, eq=False)
class Shape:
    vertices: Array
    normals: Array
    colours: Array
    parts: Array
    triangles: Array

    def moved(self, motion: Array) -> Self:
        return replace(self, vertices=transformed(motion, self.vertices), normals=self.normals @ motion[:3, :3].T)

    def as_part(self, part: Part) -> Self:
        return replace(self, parts=np.full_like(self.parts, part))


def motion(shift: ArrayLike = (0, 0, 0), yaw_rad: float = 0.0, pitch_rad: float = 0.0) -> Array:
    """Pitch tips the top towards +x; yaw then turns about z."""
    matrix = np.asarray(trimesh.transformations.euler_matrix(0, pitch_rad, yaw_rad))
    matrix[:3, 3] = shift
    return matrix


def joined(shapes: Sequence[Shape]) -> Shape:
    starts = np.cumsum([0, *(len(shape.vertices) for shape in shapes)])
    return Shape(
        np.concatenate([shape.vertices for shape in shapes]),
        np.concatenate([shape.normals for shape in shapes]),
        np.concatenate([shape.colours for shape in shapes]),
        np.concatenate([shape.parts for shape in shapes]),
        np.concatenate([shape.triangles + start for shape, start in zip(shapes, starts, strict=False)]),
    )


def panel(corner: ArrayLike, along: ArrayLike, across: ArrayLike, colour: Colour, cell_m: float = 0.25) -> Shape:
    """A rectangle that faces along x across. Its cells carry the shadows that are baked into vertices."""
    first, second = np.asarray(along, float), np.asarray(across, float)
    steps = [np.linspace(0, 1, int(np.ceil(np.sqrt(side @ side) / cell_m)) + 1) for side in (first, second)]
    points = np.asarray(corner) + steps[0][:, None, None] * first + steps[1][None, :, None] * second
    normal = first[[1, 2, 0]] * second[[2, 0, 1]] - first[[2, 0, 1]] * second[[1, 2, 0]]
    return _grid(points, np.broadcast_to(normal, points.shape), colour)


def box(centre: ArrayLike, size: ArrayLike, colour: Colour) -> Shape:
    edges, low = np.diag(np.asarray(size, float)), np.asarray(centre) - np.asarray(size) / 2
    sides = []
    for axis in range(3):
        along, across = edges[(axis + 1) % 3], edges[(axis + 2) % 3]
        sides += [panel(low + edges[axis], along, across, colour), panel(low, across, along, colour)]
    return joined(sides)


def turned(profile: Sequence[tuple[float, float]], colour: Colour, sides: int = 18) -> Shape:
    """A surface turned about z, from (radius, height) pairs that run upward on the outside."""
    angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    cos, sin, bands = np.cos(angles), np.sin(angles), []
    for start, end in itertools.pairwise(profile):
        radii, heights = np.array([start, end]).T
        rise, spread = np.full(2, end[1] - start[1]), np.full(2, start[0] - end[0])
        points = np.dstack([cos * radii, sin * radii, np.ones_like(cos) * heights])
        bands.append(_grid(points, np.dstack([cos * rise, sin * rise, np.ones_like(cos) * spread]), colour))
    return joined(bands)


def rod(start: ArrayLike, end: ArrayLike, radius: float, colour: Colour, end_radius: float | None = None) -> Shape:
    length = float(np.linalg.norm(np.subtract(end, start)))
    profile = [(0.0, 0.0), (radius, 0.0), (end_radius or radius, length), (0.0, length)]
    return turned(profile, colour, _ROD_SIDES).moved(look_at(start, end))


def ball(centre: ArrayLike, radii: ArrayLike, colour: Colour) -> Shape:
    scale = np.broadcast_to(np.asarray(radii, float), 3)
    directions, triangles = _unit_sphere(2 if scale.max() > 0.08 else 1)
    return _shape(np.asarray(centre) + directions * scale, directions / scale, triangles, colour)


def limb(start: ArrayLike, end: ArrayLike, radius: float, end_radius: float, colour: Colour) -> Shape:
    return joined(
        [ball(start, radius, colour), rod(start, end, radius, colour, end_radius), ball(end, end_radius, colour)]
    )


@functools.cache
def _unit_sphere(subdivisions: int) -> tuple[Array, Array]:
    sphere = trimesh.creation.icosphere(subdivisions)
    return np.asarray(sphere.vertices), np.asarray(sphere.faces)


@functools.cache
def _grid_triangles(rows: int, columns: int) -> Array:
    corners = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1)
    return np.asarray(corners + np.array([0, columns, columns + 1, 0, columns + 1, 1])).reshape(-1, 3)


def _grid(points: Array, normals: Array, colour: Colour) -> Shape:
    return _shape(points.reshape(-1, 3), normals.reshape(-1, 3), _grid_triangles(*points.shape[:2]), colour)


def _shape(vertices: Array, normals: Array, triangles: Array, colour: Colour) -> Shape:
    normals = normals / np.sqrt((normals * normals).sum(axis=1, keepdims=True))
    return Shape(vertices, normals, np.full(vertices.shape, colour, np.uint8), np.zeros(len(vertices), int), triangles)
