"""Where in a scene a camera can stand."""

import numpy as np
from scipy import ndimage

from viewseek.schemas.cameras import Array
from viewseek.schemas.scene import Geometry, Scene

STRUCTURE = ("wall", "floor", "ceiling")
_CELL_M, _MOST_CELLS_A_SIDE = 0.1, 300
_CLEARANCE_CELLS = 2
_SAMPLES_A_CELL = 6


class FreeSpace:
    """A grid of the cells that hold surface. The room is what lies over or under any of them."""

    def __init__(self, scene: Scene) -> None:
        vertices = scene.geometry.vertices
        self.low, self.high = vertices.min(axis=0).astype(float), vertices.max(axis=0).astype(float)
        self._cell_m = max(_CELL_M, float((self.high - self.low).max()) / _MOST_CELLS_A_SIDE)
        self._shape = np.maximum(np.ceil((self.high - self.low) / self._cell_m - 1e-3), 1).astype(int)
        self._has_surface = np.zeros(self._shape, bool)
        self._has_surface[tuple(self._cells(_surface_points(scene.geometry, self._cell_m)).T)] = True
        # Scans have holes where the sensor never pointed.
        padded = np.pad(self._has_surface.any(axis=2), 3)
        self._in_room = np.asarray(ndimage.binary_fill_holes(ndimage.binary_closing(padded, np.ones((5, 5), bool))))[
            3:-3, 3:-3
        ]
        self._solids = [thing for thing in scene.objects if thing.label not in STRUCTURE]
        self._free_by_layer: dict[int, Array] = {}
        self.floor_m = float(np.percentile(vertices[:, 2], 0.5))
        self.floor_area_m2 = float(self._in_room.sum()) * self._cell_m**2

    def spots(self, height_m: float) -> Array:
        """The (x, y) of every free cell."""
        return np.asarray(self.low[:2] + (np.argwhere(self._free_at(height_m)) + 0.5) * self._cell_m)

    def nearest_spot(self, xy_m: Array, height_m: float) -> Array:
        """The point itself if it is free."""
        column, row, _ = self._cells(np.append(xy_m, height_m))
        if np.all((self.low[:2] <= xy_m) & (xy_m <= self.high[:2])) and self._free_at(height_m)[column, row]:
            return xy_m
        spots = self.spots(height_m)
        return np.asarray(spots[np.argmin(np.linalg.norm(spots - xy_m, axis=1))])

    def _cells(self, points: Array) -> Array:
        return np.asarray(np.clip((points - self.low) / self._cell_m, 0, self._shape - 1).astype(int))

    def _free_at(self, height_m: float) -> Array:
        layer = int((height_m - self.low[2]) // self._cell_m)
        if layer not in self._free_by_layer:
            band = np.asarray(self._has_surface[:, :, max(0, layer - 1) : max(0, layer + 2)].any(axis=2))
            for thing in self._solids:  # a cupboard is hollow
                if abs(self.low[2] + (layer + 0.5) * self._cell_m - thing.centre[2]) <= thing.size[2] / 2:
                    first, last = self._cells(np.array([thing.centre - thing.size / 2, thing.centre + thing.size / 2]))
                    band[first[0] : last[0] + 1, first[1] : last[1] + 1] = True
            free = self._in_room & ~ndimage.binary_dilation(band, iterations=_CLEARANCE_CELLS)
            self._free_by_layer[layer] = free if free.any() else self._in_room
        return self._free_by_layer[layer]


def _surface_points(geometry: Geometry, cell_m: float) -> Array:
    """The vertices, and more points on triangles that are large enough to cross a cell without one."""
    corners = geometry.vertices[geometry.triangles]
    edges = corners[:, 1:] - corners[:, :1]
    areas_m2 = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
    owners = np.repeat(np.arange(len(corners)), (_SAMPLES_A_CELL * areas_m2 / cell_m**2).astype(int))
    # An irrational step covers a triangle evenly, and the same way on every machine.
    weights = np.outer(np.arange(len(owners)), (0.7548776662, 0.5698402910)) % 1
    weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
    return np.concatenate([geometry.vertices, corners[owners, 0] + np.einsum("nk,nkd->nd", weights, edges[owners])])
