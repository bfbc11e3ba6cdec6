"""Checking a scene by comparing its renders with its photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from viewseek.rendering.renderer import Renderer
from viewseek.scenes.frame_images import read_colour
from viewseek.schemas.cameras import Array, Camera, transformed
from viewseek.schemas.scene import Frame, Scene, SceneObject, View, evenly_spread

_FRAMES_COMPARED = 20
_WIDTH_PX = 320
_MIN_CORRELATION = 0.5
_MIN_COVERAGE = 0.2
_MIN_BOX_FIT = 0.7
_BOX_TOLERANCE_M = 0.06


@dataclass
class SceneReport:
    summary: str
    correlations: list[float] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        remarks = [f"FAULT: {fault}" for fault in self.faults] + [f"note: {warning}" for warning in self.warnings]
        return "\n  ".join([self.summary, *remarks])


def check_scene(scene: Scene, renderer: Renderer) -> SceneReport:
    frames, extent_m = scene.trajectory.frames, np.ptp(scene.geometry.vertices, axis=0)
    report = SceneReport(
        f"{scene.id}: {' x '.join(f'{side:.1f}' for side in extent_m)} m, {len(scene.objects)} objects, "
        f"{len(frames)} frames, {scene.trajectory.lost_poses} lost poses skipped"
    )
    if scene.world_from_raw is None:
        report.warnings.append(f"{scene.id}.txt gives no axisAlignment, so boxes will not match a benchmark's")
    if not 0.3 < extent_m.max() < 300:
        report.faults.append("its size is not a room's; the units must be metres")
    if not _boxes_fit(scene.objects, scene.geometry.vertices):
        report.faults.append(f"the boxes do not fit the mesh{_box_diagnosis(scene)}")
    if not frames:
        report.warnings.append("it has no posed frames, so nothing was compared with photos")
        return report
    sample = evenly_spread(frames, _FRAMES_COMPARED)
    photos = [np.asarray(Image.fromarray(read_colour(frame)).resize(_small_size(frame))) for frame in sample]

    def correlations(change: Callable[[Array], Array]) -> list[float]:
        lenses = [frame.camera.intrinsics.resized(*_small_size(frame)) for frame in sample]
        cameras = [
            Camera(lens, change(frame.camera.world_from_camera)) for lens, frame in zip(lenses, sample, strict=True)
        ]
        views = renderer.render(renderer.add(scene.geometry), cameras)
        return [brightness_correlation(view, photo) for view, photo in zip(views, photos, strict=True)]

    report.correlations = correlations(lambda pose: pose)
    median = float(np.median(report.correlations))
    report.summary += f"; renders correlate {median:.2f} with the photos"
    report.summary += f" (median of {len(sample)}, lowest {min(report.correlations):.2f})"
    scores = {cause: float(np.median(correlations(change))) for cause, change in _pose_mistakes(scene).items()}
    cause = max(scores, key=lambda cause: scores[cause])
    if scores[cause] > max(_MIN_CORRELATION, median + 0.1):
        report.faults.append(
            f"renders do not match the photos: {cause} (corrected, they correlate {scores[cause]:.2f})"
        )
    elif median < _MIN_CORRELATION:
        report.faults.append("renders do not match the photos; the poses, intrinsics or mesh may be another scan's")
    return report


def brightness_correlation(view: View, photo: Array) -> float:
    """Over the pixels that the scene covers; 0 where it covers almost none."""
    is_covered = view.depth_m > 0
    if is_covered.mean() < _MIN_COVERAGE:
        return 0.0
    rendered, real = (image[is_covered] @ (0.299, 0.587, 0.114) for image in (view.colour, photo))
    return float(np.corrcoef(rendered, real)[0, 1]) if min(rendered.std(), real.std()) > 1e-6 else 0.0


def _small_size(frame: Frame) -> tuple[int, int]:
    lens = frame.camera.intrinsics
    return _WIDTH_PX, round(_WIDTH_PX * lens.height / lens.width)


def _pose_mistakes(scene: Scene) -> dict[str, Callable[[Array], Array]]:
    """Common mistakes, each with the change that would undo it."""
    aligned = np.eye(4) if scene.world_from_raw is None else scene.world_from_raw
    unaligned = np.linalg.inv(aligned)
    return {
        "the poses are inverted; they must be camera-to-world": lambda pose: aligned @ np.linalg.inv(unaligned @ pose),
        "the poses have OpenGL's axes; y must point down and z forward": lambda pose: pose @ np.diag([1, -1, -1, 1]),
        "the poses were already axis-aligned; they must be in the raw frame": lambda pose: unaligned @ pose,
        "the mesh was already axis-aligned; it must be in the raw frame": lambda pose: aligned @ pose,
    }


def _boxes_fit(objects: Sequence[SceneObject], vertices: Array) -> bool:
    """A box drawn around part of the mesh is touched by it on all six sides."""

    def is_touched(thing: SceneObject, tree: KDTree) -> bool:
        nearby = vertices[tree.query_ball_point(thing.centre, thing.size.max() / 2 + _BOX_TOLERANCE_M, p=np.inf)]
        # The floor would touch any box from below and at its sides.
        inside = nearby[thing.contains(nearby, _BOX_TOLERANCE_M)]
        raised = inside[inside[:, 2] > thing.centre[2] - thing.size[2] / 2 + min(0.03, thing.size[2] / 2) - 1e-3]
        return len(raised) > 0 and bool((np.ptp(raised, axis=0) >= 0.6 * thing.size - _BOX_TOLERANCE_M).all())

    boxes = [thing for thing in objects if not thing.is_segmented]
    if not boxes:
        return True
    tree = KDTree(vertices)
    return float(np.mean([is_touched(thing, tree) for thing in boxes])) >= _MIN_BOX_FIT


def _box_diagnosis(scene: Scene) -> str:
    if scene.world_from_raw is None:
        return "; they are probably axis-aligned, and this scan lacks its axisAlignment"
    raw_vertices = transformed(np.linalg.inv(scene.world_from_raw), scene.geometry.vertices)
    return "; they are in the raw frame and must be axis-aligned" if _boxes_fit(scene.objects, raw_vertices) else ""
