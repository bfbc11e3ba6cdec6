"""One picture that shows whether a scene is right: its marked plan, and marked photos beside renders."""

import numpy as np
from PIL import Image, ImageOps

from viewseek.rendering.birds_eye import birds_eye_camera
from viewseek.rendering.renderer import Renderer
from viewseek.scenes.frame_images import read_colour, sensor_depth_from
from viewseek.scenes.marks import marked
from viewseek.schemas.scene import Scene, evenly_spread

_CELL = (512, 384)
_PHOTOS = 3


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
