"""Fusing posed depth frames into a coloured mesh."""

from collections.abc import Iterable

import numpy as np

from viewseek.rendering.system_libraries import import_open3d
from viewseek.scenes.frame_images import read_colour, read_depth_m
from viewseek.schemas.cameras import Array
from viewseek.schemas.errors import InputError
from viewseek.schemas.scene import NO_INSTANCE, Frame, Geometry

_TRUNCATION_VOXELS = 4.0
_MIN_FRAGMENT_M2 = 0.02
_MIN_DEPTH_PIXELS = 100


def fuse(frames: Iterable[Frame], voxel_m: float, max_depth_m: float) -> Geometry:
    open3d = import_open3d()
    tensor, image = open3d.core.Tensor, open3d.t.geometry.Image
    grid = open3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight", "color"), (open3d.core.float32,) * 3, (1, 1, 3), voxel_m, block_resolution=8
    )
    ranges = (1.0, float(max_depth_m), _TRUNCATION_VOXELS)
    for frame in frames:
        assert frame.depth_camera is not None
        colour, depth_m = _registered(frame)
        if np.count_nonzero((depth_m > 0) & (depth_m < max_depth_m)) >= _MIN_DEPTH_PIXELS:
            lens = tensor(frame.depth_camera.intrinsics.as_matrix()[:3, :3].copy())
            camera_from_world = tensor(np.linalg.inv(frame.depth_camera.world_from_camera))
            depth = image(tensor(depth_m))
            blocks = grid.compute_unique_block_coordinates(depth, lens, camera_from_world, *ranges)
            grid.integrate(blocks, depth, image(tensor(colour)), lens, lens, camera_from_world, *ranges)
    if not grid.hashmap().size():
        raise InputError(f"no frame has depth within {max_depth_m:g} m; depth must be 16-bit millimetres")
    mesh = grid.extract_triangle_mesh(weight_threshold=0.5).to_legacy()
    clusters, _, areas_m2 = (np.asarray(values) for values in mesh.cluster_connected_triangles())
    if not (areas_m2 >= _MIN_FRAGMENT_M2).any():
        raise InputError("the frames fuse into no surface; depth must be 16-bit millimetres, and poses in metres")
    mesh.remove_triangles_by_mask(areas_m2[clusters] < _MIN_FRAGMENT_M2)
    mesh.remove_unreferenced_vertices()
    return Geometry(
        vertices=np.asarray(mesh.vertices, np.float32),
        colours=(np.asarray(mesh.vertex_colors) * 255).round().clip(0, 255).astype(np.uint8),
        instance_ids=np.full(len(mesh.vertices), NO_INSTANCE, np.int32),
        triangles=np.array(mesh.triangles, np.int32),
    )


def _registered(frame: Frame) -> tuple[Array, Array]:
    """Colour and depth in the depth camera's pixels. Depth with no colour is dropped, or it would fuse as black."""
    assert frame.depth_camera is not None
    depth, lens = frame.depth_camera.intrinsics, frame.camera.intrinsics
    columns = np.rint((np.arange(depth.width) - depth.cx) / depth.fx * lens.fx + lens.cx).astype(int)
    rows = np.rint((np.arange(depth.height) - depth.cy) / depth.fy * lens.fy + lens.cy).astype(int)
    is_inside = ((rows >= 0) & (rows < lens.height))[:, None] & (columns >= 0) & (columns < lens.width)
    colour = read_colour(frame)[rows.clip(0, lens.height - 1)][:, columns.clip(0, lens.width - 1)]
    return np.ascontiguousarray(colour / np.float32(255)), read_depth_m(frame) * is_inside
