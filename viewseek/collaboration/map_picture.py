"""The cognitive map's bird's-eye picture."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from viewseek.collaboration.shapes import Bounds
from viewseek.scenes.marks import draw_marks, font_of_height, place_marks, visible_masks
from viewseek.schemas.cameras import Array
from viewseek.schemas.scene import SceneObject, View

_MASK_PX = 256
_MOST_TICKS = 16


class MapPicture:
    def __init__(self, view: View, objects: Sequence[SceneObject]) -> None:
        self.camera = view.camera
        lens = view.camera.intrinsics
        self._size = (lens.width, lens.height)
        (left, right), (top, bottom) = (view.floor_from_pixel @ [[0, lens.width], [0, lens.height], [1, 1]]).tolist()
        self.bounds: Bounds = ((round(left, 1), round(right, 1)), (round(bottom, 1), round(top, 1)))
        self._colour = self._with_rulers(view.colour)
        small = view.thinned(max(1, max(self._size) // _MASK_PX))
        # An object under a table cannot be seen from above, and still needs its id.
        self._masks = {thing.id: _dot(small, thing) for thing in objects} | visible_masks(small, objects)

    def marked(self, object_ids: Sequence[int]) -> Image.Image:
        return draw_marks(self._colour, place_marks({own: self._masks[own] for own in object_ids}, self._size))

    def _with_rulers(self, colour: Array) -> Array:
        """So that a model can read coordinates off the picture."""
        image = Image.fromarray(colour)
        draw, font = ImageDraw.Draw(image), font_of_height(max(11, max(self._size) // 64))
        step_m = math.ceil(max(high - low for low, high in self.bounds) / _MOST_TICKS)
        for axis, (low, high) in enumerate(self.bounds):
            for metres in range(math.ceil((low + 0.4) / step_m) * step_m, math.floor(high - 0.3) + 1, step_m):
                (column, row), _ = self.camera.project((metres, metres, 0))
                start, end = ((column, image.height), (column, image.height - 8)) if axis == 0 else ((0, row), (8, row))
                draw.line([start, end], "black", 2)
                anchor = "md" if axis == 0 else "lm"
                draw.text(end, f"{'xy'[axis]}={metres}", "black", font, anchor, stroke_width=2, stroke_fill="white")
        return np.asarray(image)


def _dot(view: View, thing: SceneObject) -> Array:
    mask = np.zeros(view.depth_m.shape, bool)
    pixel, _ = view.camera.project(thing.centre)
    mask[tuple(np.clip(np.rint(pixel[::-1]), 0, np.subtract(mask.shape, 1)).astype(int))] = True
    return mask
