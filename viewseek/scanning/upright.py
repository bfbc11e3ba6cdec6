"""Finding a capture's floor and walls."""

import numpy as np
from scipy import ndimage

from viewseek.schemas.cameras import Array, transformed
from viewseek.schemas.errors import InputError
from viewseek.schemas.scene import Geometry

_HEIGHT_STEP_M = 0.01
_MIN_FLOOR_SHARE = 0.15  # of the largest level surface, which may be a table


def upright_from_capture(mesh: Geometry, rough_up: Array) -> Array:
    """The motion that puts the floor at z = 0, the walls along x and y, and the middle at the origin."""
    corners = mesh.vertices[mesh.triangles].astype(float)
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas_m2 = np.linalg.norm(crossed, axis=1) / 2
    normals, centres = crossed / np.maximum(2 * areas_m2, 1e-12)[:, None], corners.mean(axis=1)
    up = _find_up(normals, areas_m2, rough_up / np.linalg.norm(rough_up))
    forward = np.cross(up, np.eye(3)[np.argmin(np.abs(up))])
    forward /= np.linalg.norm(forward)
    level = np.stack([forward, np.cross(up, forward), up])
    yaw_rad = _wall_yaw_rad(normals @ level.T, areas_m2)
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    motion = np.eye(4)
    motion[:3, :3] = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ level
    is_level = normals @ up > np.cos(np.radians(20))
    turned = transformed(motion, mesh.vertices)
    middle = (turned.min(axis=0) + turned.max(axis=0)) / 2
    motion[:3, 3] = (-middle[0], -middle[1], -_floor_height_m(centres[is_level] @ up, areas_m2[is_level]))
    return motion


def _find_up(normals: Array, areas_m2: Array, rough_up: Array) -> Array:
    """The commonest surface direction near the rough one: floors and tabletops agree on it."""
    sample = np.linspace(0, len(normals) - 1, min(len(normals), 4000)).astype(int)
    candidates = normals[sample][normals[sample] @ rough_up > np.cos(np.radians(50))]
    if not len(candidates):
        raise InputError("no floor or other level surface was found; if the images are not upright, pass --up")
    up = candidates[np.argmax((candidates @ normals[sample].T > np.cos(np.radians(8))) @ areas_m2[sample])]
    for cone_deg in (15, 12, 10, 10):
        is_level = normals @ up > np.cos(np.radians(cone_deg))
        up = areas_m2[is_level] @ normals[is_level]
        up = up / np.linalg.norm(up)
    return np.asarray(up)


def _wall_yaw_rad(level_normals: Array, areas_m2: Array) -> float:
    """Multiplying angles by four makes the four walls of a room agree."""
    is_wall = np.abs(level_normals[:, 2]) < 0.2
    headings_rad = np.arctan2(level_normals[is_wall, 1], level_normals[is_wall, 0])
    return float(np.angle(areas_m2[is_wall] @ np.exp(4j * headings_rad)) / 4)


def _floor_height_m(heights_m: Array, areas_m2: Array) -> float:
    steps = ((heights_m - heights_m.min()) / _HEIGHT_STEP_M).astype(int)
    area_by_step = ndimage.uniform_filter1d(np.bincount(steps, areas_m2), 5, mode="constant")
    lowest = int(np.argmax(area_by_step >= _MIN_FLOOR_SHARE * area_by_step.max()))
    return float(np.median(heights_m[np.abs(steps - lowest - 3) <= 6]))
