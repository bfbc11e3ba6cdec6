"""One picture that shows whether a scene is right: its marked plan, and marked photos beside renders."""

import numpy as np
from PIL import Image, ImageOps

from viewseek.rendering.birds_eye import birds_eye_camera
from viewseek.rendering.renderer import Renderer
from viewseek.scenes.frame_images import read_colour, read_depth_m
from viewseek.scenes.marks import marked
from viewseek.schemas.cameras import Array, Camera
from viewseek.schemas.scene import Frame, Scene, evenly_spread

_CELL = (512, 384)
_PHOTOS = 3


def sensor_depth_from(frame: Frame, camera: Camera) -> Array | None:
    """The frame's measured depth in the pixels of `camera`, which stands at the frame's pose."""
    if frame.depth_camera is None:
        return None
    shape = (camera.intrinsics.height, camera.intrinsics.width)
    inside, rows, columns, _ = frame.depth_camera.pixels_of(camera.unproject(np.ones(shape)).reshape(-1, 3))
    depth_m = np.zeros(shape, np.float32)
    depth_m.flat[inside] = read_depth_m(frame)[rows, columns]
    return depth_m


def scene_preview(scene: Scene, renderer: Renderer) -> Image.Image:
    name, frames = renderer.add(scene.geometry), scene.trajectory.frames
    shown = evenly_spread(frames, _PHOTOS)
    height = _PHOTOS * _CELL[1]
    [plan] = renderer.render(name, [birds_eye_camera(scene.geometry, height)])
    plan_width = plan.camera.intrinsics.width
    sheet = Image.new("RGB", (plan_width + (2 * _CELL[0] if shown else 0), height), "white")
    sheet.paste(marked(plan.colour, plan, scene.objects))
    for row, frame in enumerate(shown):
        photo = ImageOps.contain(Image.fromarray(read_colour(frame)), _CELL)
        [view] = renderer.render(name, [frame.camera.resized(*photo.size)])
        real = marked(np.asarray(photo), view, scene.objects, sensor_depth_from(frame, view.camera))
        sheet.paste(real, (plan_width, row * _CELL[1]))
        sheet.paste(marked(view.colour, view, scene.objects), (plan_width + _CELL[0], row * _CELL[1]))
    return sheet
