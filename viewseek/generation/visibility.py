"""What each camera of a room shows, from its rendered instance ids."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from viewseek.generation.layout import WALL_GAP_M
from viewseek.generation.room import Room
from viewseek.generation.shapes import Part
from viewseek.schemas.cameras import Array
from viewseek.schemas.scene import View

Views = frozenset[int]

MIN_PIXELS = 300
_MIN_PART_PIXELS = {Part.SHIRT: 200, Part.HEAD: 80}
_MIN_OPEN_SHARE = 0.7
_DEPTH_TOLERANCE_M = 0.05
_CELL_M, _CELL_HEIGHT_M = 0.25, 0.45
_MIN_HIDING_CELLS = 16  # a square metre


class Visibility:
    """Views count from 1. An object is either clear, partly seen or hidden, and no question rests on the second."""

    def __init__(self, room: Room, views_by_part: Sequence[View]) -> None:
        self._room, self._views = room, views_by_part
        shape = (len(room.pieces), len(Part))
        counts = [
            np.bincount(view.instance_ids.ravel() + 1, minlength=np.prod(shape) + 1)[1:] for view in views_by_part
        ]
        self._part_pixels = np.reshape(counts, (len(views_by_part), *shape))
        self.pixels = self._part_pixels.sum(axis=2)
        self.all_views = frozenset(range(1, len(views_by_part) + 1))

    def hidden_in(self, name: str) -> Views:
        return _numbered(self.pixels[:, self._room.id_by_name[name]] == 0)

    def clear_in(self, name: str, min_open_share: float = _MIN_OPEN_SHARE) -> Views:
        number = self._room.id_by_name[name]
        is_clear = self.pixels[:, number] >= MIN_PIXELS
        if self._room.pieces[number].label == "person":
            for part, min_pixels in _MIN_PART_PIXELS.items():
                is_clear &= self._part_pixels[:, number, part] >= min_pixels
        return _numbered(is_clear & (self._open_shares(number) >= min_open_share))

    def hiding_places(self) -> list[Views]:
        """For each stretch of free floor that some camera sees, the views that show it."""
        axes = [
            np.arange(WALL_GAP_M - side_m / 2, side_m / 2 - WALL_GAP_M, _CELL_M) for side_m in self._room.layout.size_m
        ]
        cells = np.stack(np.meshgrid(*axes, [_CELL_HEIGHT_M]), axis=-1).reshape(-1, 3)
        is_free = ~np.any([thing.contains(cells, 0.2) for thing in self._room.objects()], axis=0)
        is_seen = np.array([_is_unblocked(view, cells[is_free]) for view in self._views])
        cells_by_views = Counter(_numbered(column) for column in is_seen.T)
        return [views for views, count in cells_by_views.items() if views and count >= _MIN_HIDING_CELLS]

    def _open_shares(self, number: int) -> Array:
        """The share of its surface that no other object covers, in each view."""
        shape = self._room.pieces[number].shape
        corners = shape.vertices[shape.triangles]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        centres = corners.mean(axis=1)
        return np.array([areas @ _is_unblocked(view, centres, number) / areas.sum() for view in self._views])


def _is_unblocked(view: View, points: Array, own_id: int | None = None) -> Array:
    inside, rows, columns, depths_m = view.camera.pixels_of(points)
    is_open = np.zeros(len(points), bool)
    is_own = view.instance_ids[rows, columns] // len(Part) == own_id
    is_open[inside] = is_own | (view.depth_m[rows, columns] > depths_m - _DEPTH_TOLERANCE_M)
    return is_open


def _numbered(is_in: Array) -> Views:
    return frozenset(int(index) + 1 for index in np.flatnonzero(is_in))
