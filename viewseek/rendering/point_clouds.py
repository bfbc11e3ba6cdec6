"""Giving a point cloud a surface, so that every backend draws it alike."""

import numpy as np
from scipy.spatial import KDTree

from viewseek.schemas.scene import Geometry

_MAX_POINTS = 400_000
_RADIUS_RANGE_M = (0.004, 0.1)
_CORNERS = np.concatenate([np.eye(3), -np.eye(3)]).astype(np.float32)
_FACES = np.array([(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)], np.int32)


def as_mesh(geometry: Geometry) -> Geometry:
    """Each point becomes an octahedron just large enough to close the gaps to its neighbours."""
    if len(geometry.triangles):
        return geometry
    kept = np.sort(np.random.default_rng(0).permutation(len(geometry.vertices))[:_MAX_POINTS])
    points = geometry.vertices[kept]
    distances_m, _ = KDTree(points).query(points[:: max(1, len(points) // 2000)], k=[5])
    radius_m = np.float32(np.clip(1.1 * np.median(distances_m), *_RADIUS_RANGE_M))
    return Geometry(
        vertices=(points[:, None] + radius_m * _CORNERS).reshape(-1, 3),
        colours=geometry.colours[kept].repeat(len(_CORNERS), axis=0),
        instance_ids=geometry.instance_ids[kept].repeat(len(_CORNERS)),
        triangles=(np.arange(len(points), dtype=np.int32)[:, None, None] * len(_CORNERS) + _FACES).reshape(-1, 3),
    )
