"""From a user's capture to a scan in ScanNet's layout."""

import io
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from viewseek.rendering.renderer import Renderer
from viewseek.scanning.detector import Detector
from viewseek.scanning.fusion import fuse
from viewseek.scanning.lifting import lift_detections
from viewseek.scanning.upright import upright_from_capture
from viewseek.scenes.check import brightness_correlation
from viewseek.scenes.frame_folders import read_frame_folder
from viewseek.scenes.frame_images import read_colour, read_depth_m
from viewseek.scenes.scannet_writer import ScanWriter
from viewseek.scenes.sens import index_sens
from viewseek.schemas.cameras import Array, Camera, transformed
from viewseek.schemas.errors import InputError
from viewseek.schemas.scene import Frame, evenly_spread
from viewseek.schemas.settings import ScanSettings

_log = logging.getLogger(__name__)
_FOCAL_SCALES = (1.0, 0.85, 0.9, 0.95, 1.05, 1.1)
_FOCAL_FRAMES = 24
_MIN_FOCAL_GAIN = 0.02


def scan_capture(capture: Path, out: Path, settings: ScanSettings, renderer: Renderer) -> None:
    frames = _read_capture(capture, settings.max_frames)
    detector = Detector(settings.detector, settings.min_score)
    frames = _with_fitted_colour_focal(frames, settings, renderer)
    _log.info("Fusing %d frames", len(frames))
    mesh = fuse(frames, settings.voxel_m, settings.max_depth_m)
    world_from_capture = upright_from_capture(mesh, _rough_up(frames, settings.up))
    mesh = replace(mesh, vertices=transformed(world_from_capture, mesh.vertices).astype(np.float32))
    poses = [world_from_capture @ frame.camera.world_from_camera for frame in frames]
    sightings = (
        (
            renderer.render(renderer.add(mesh), [Camera(frame.camera.intrinsics, pose)])[0],
            detector.detect(read_colour(frame)),
        )
        for frame, pose in zip(tqdm(frames, "Detecting objects", disable=None), poses, strict=True)
    )
    objects, instance_ids = lift_detections(mesh, sightings)

    writer = ScanWriter(out, out.resolve().name, world_from_raw=np.eye(4))
    assert frames[0].depth_camera is not None
    writer.write_intrinsics(frames[0].camera.intrinsics, frames[0].depth_camera.intrinsics)
    for frame, pose in zip(frames, poses, strict=True):
        jpeg = io.BytesIO()
        Image.fromarray(read_colour(frame)).save(jpeg, "JPEG", quality=95)
        writer.write_frame(frame.number, pose, jpeg.getvalue(), read_depth_m(frame))
    writer.write_mesh(replace(mesh, instance_ids=instance_ids), objects, {"worldFromCapture": world_from_capture})


def _read_capture(capture: Path, max_frames: int) -> list[Frame]:
    if not capture.exists():
        raise InputError(f"{capture}: no such file or folder")
    trajectory = index_sens(capture, np.eye(4)) if capture.is_file() else read_frame_folder(capture, np.eye(4))
    if trajectory is None:
        raise InputError(f"{capture}: holds no poses, such as frame-000000.pose.txt, pose/0.txt or 00000.txt")
    frames = [frame for frame in trajectory.frames if frame.depth]
    if not frames:
        raise InputError(f"{capture}: no frame has both a pose and a depth image")
    if trajectory.lost_poses or len(frames) < len(trajectory.frames):
        without_depth = len(trajectory.frames) - len(frames)
        _log.info("Skipping %d frames with a lost pose and %d with no depth", trajectory.lost_poses, without_depth)
    return evenly_spread(frames, max_frames)


def _rough_up(frames: Sequence[Frame], axis: str | None) -> Array:
    if axis is not None:
        return np.asarray(np.eye(3)["xyz".index(axis[-1])] * (-1 if axis.startswith("-") else 1))
    return np.asarray(-np.mean([frame.camera.world_from_camera[:3, 1] for frame in frames], axis=0))


def _with_fitted_colour_focal(frames: list[Frame], settings: ScanSettings, renderer: Renderer) -> list[Frame]:
    """Many captures give one matrix for two lenses. With the wrong focal length, marks miss their objects."""
    if frames[0].depth_camera is None or frames[0].camera.intrinsics != frames[0].depth_camera.intrinsics:
        return frames

    def scaled(frame: Frame, scale: float) -> Frame:
        lens = frame.camera.intrinsics
        return replace(
            frame, camera=replace(frame.camera, intrinsics=replace(lens, fx=lens.fx * scale, fy=lens.fy * scale))
        )

    def agreement(scale: float) -> float:
        sample = [scaled(frame, scale) for frame in evenly_spread(frames, _FOCAL_FRAMES)]
        name = renderer.add(fuse(sample, max(settings.voxel_m, 0.02), settings.max_depth_m))
        views = (renderer.render(name, [frame.camera])[0] for frame in sample)
        return float(
            np.mean(
                [brightness_correlation(view, read_colour(frame)) for view, frame in zip(views, sample, strict=True)]
            )
        )

    agreements = {scale: agreement(scale) for scale in _FOCAL_SCALES}
    best = max(agreements, key=lambda scale: agreements[scale])
    if agreements[best] < agreements[1.0] + _MIN_FOCAL_GAIN:
        return frames
    _log.info(
        "The photos fit a focal length of %.0f px better than the given one", frames[0].camera.intrinsics.fx * best
    )
    return [scaled(frame, best) for frame in frames]
