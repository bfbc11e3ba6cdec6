"""Finding the real frames nearest to a planned pose."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from viewseek.schemas.cameras import Array
from viewseek.schemas.scene import Frame, SceneObject
from viewseek.schemas.settings import AgentSettings

_INNER_POINTS = np.array([(0, 0, 0), *itertools.product((-0.25, 0.25), repeat=3)])


def pose_distances(world_from_planned: Array, world_from_frames: Array, settings: AgentSettings) -> Array:
    """The paper's D: rotation over θ plus translation over d. Unless set, those are the largest among the frames."""
    traces = np.einsum("ij,nij->n", world_from_planned[:3, :3], world_from_frames[:, :3, :3])
    turns_deg = np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1)))
    shifts_m = np.linalg.norm(world_from_frames[:, :3, 3] - world_from_planned[:3, 3], axis=1)
    # The floors keep rounding noise from counting as the largest difference.
    turn_scale_deg = settings.rotation_scale_deg or max(turns_deg.max(), 1e-2)
    shift_scale_m = settings.translation_scale_m or max(shifts_m.max(), 1e-4)
    return np.asarray(turns_deg / turn_scale_deg + shifts_m / shift_scale_m)


class FrameIndex:
    def __init__(self, frames: Sequence[Frame]) -> None:
        self._frames = frames
        self._poses = np.array([frame.camera.world_from_camera for frame in frames]).reshape(-1, 4, 4)

    def nearest(
        self, world_from_planned: Array, settings: AgentSettings, threshold: float, aimed: Sequence[SceneObject]
    ) -> Iterator[tuple[Frame, float]]:
        """Those under the threshold that have some of the inner half of each aimed object in view, nearest first."""
        frames, poses = self._frames[:: settings.frame_stride], self._poses[:: settings.frame_stride]
        if not frames:
            return
        distances = pose_distances(world_from_planned, poses, settings)
        is_suited, lens = distances < threshold, frames[0].camera.intrinsics
        for thing in aimed:
            offsets = (thing.centre + _INNER_POINTS * thing.size)[:, None] - poses[:, :3, 3]
            x, y, z = np.einsum("nji,pnj->ipn", poses[:, :3, :3], offsets)
            column_by_z, row_by_z = lens.fx * x + lens.cx * z, lens.fy * y + lens.cy * z
            is_inside = (
                (column_by_z > 0) & (column_by_z < lens.width * z) & (row_by_z > 0) & (row_by_z < lens.height * z)
            )
            is_suited &= is_inside.any(axis=0)
        for index in np.flatnonzero(is_suited)[np.argsort(distances[is_suited], kind="stable")]:
            yield frames[index], float(distances[index])
