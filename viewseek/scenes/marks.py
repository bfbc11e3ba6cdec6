"""Drawing objects' ids on a real or rendered image."""

import colorsys
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from viewseek.schemas.cameras import Array
from viewseek.schemas.scene import SceneObject, View

_MIN_VISIBLE_SHARE = 1.5e-4  # of the picture
_BOX_MARGIN_M = 0.02
_SUPPORT_M = 0.03
_SENSOR_TOLERANCE_M = 0.15
_Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Mark:
    object_id: int
    anchor: tuple[int, int]  # (column, row) of a pixel that shows the object
    box: _Box  # left, top, right, bottom of the label


def visible_masks(view: View, objects: Sequence[SceneObject], sensor_depth_m: Array | None = None) -> dict[int, Array]:
    """The pixels of each object that can be seen. A photo's own depth rules out what the mesh lacks, such as a hand."""
    is_seen = view.depth_m > 0
    if sensor_depth_m is not None:
        is_seen &= (sensor_depth_m == 0) | (sensor_depth_m > view.depth_m - _SENSOR_TOLERANCE_M)
    masks = {thing.id: is_seen & (view.instance_ids == thing.id) for thing in objects if thing.is_segmented}
    if boxes := [thing for thing in objects if not thing.is_segmented]:
        points, is_claimed = view.camera.unproject(view.depth_m), np.zeros_like(is_seen)
        for thing in sorted(boxes, key=lambda thing: float(thing.size.prod())):
            mask = is_seen & thing.contains(points, _BOX_MARGIN_M)
            if thing.size[2] > 3 * _SUPPORT_M:  # the floor under a chair is in its box, and is not the chair
                mask &= points[..., 2] > thing.centre[2] - thing.size[2] / 2 + _SUPPORT_M
            # A smaller box keeps what it shares with a larger one, unless the two are the same thing.
            own = mask & ~is_claimed
            masks[thing.id] = own if 5 * own.sum() > mask.sum() else mask
            is_claimed |= mask
    return {object_id: mask for object_id, mask in masks.items() if mask.mean() >= _MIN_VISIBLE_SHARE}


def place_marks(masks: dict[int, Array], size: tuple[int, int]) -> list[Mark]:
    """For a picture of `size`, which the masks may be a smaller copy of. Small objects choose their place first."""
    font, marks = _font(size), []
    is_taken = np.zeros(size[::-1], np.uint8)
    for object_id, small_mask in sorted(masks.items(), key=lambda entry: (entry[1].sum(), entry[0])):
        width, height = int(font.getlength(str(object_id))) + 8, int(font.size) + 4
        column, row = _deepest_pixel(small_mask, size)
        mask_area_px = small_mask.mean() * size[0] * size[1]
        # A label that would hide its object stands above it and points at it.
        wanted_row = row if mask_area_px > 3 * width * height else row - height - int(mask_area_px**0.5 / 2)
        if centre := _nearest_free(is_taken, (column, wanted_row), (width + 4, height + 4)):
            left, top = centre[0] - width // 2, centre[1] - height // 2
            is_taken[top : top + height, left : left + width] = 1
            is_taken[max(0, row - 2) : row + 3, max(0, column - 2) : column + 3] = 1
            marks.append(Mark(object_id, (column, row), (left, top, left + width - 1, top + height - 1)))
    return marks


def draw_marks(colour: Array, marks: Sequence[Mark]) -> Image.Image:
    image = Image.fromarray(colour)
    draw = ImageDraw.Draw(image)
    centres = [((mark.box[0] + mark.box[2]) / 2, (mark.box[1] + mark.box[3]) / 2) for mark in marks]
    for mark, centre in zip(marks, centres, strict=True):
        draw.line([centre, mark.anchor], "white", 4)
        draw.line([centre, mark.anchor], _colour(mark.object_id), 2)
        draw.circle(mark.anchor, 3, _colour(mark.object_id), "white")
    for mark, centre in zip(marks, centres, strict=True):
        draw.rounded_rectangle(mark.box, 4, _colour(mark.object_id), "white")
        draw.text(centre, str(mark.object_id), "white", _font(image.size), anchor="mm", stroke_width=0.4)
    return image


def marked(
    colour: Array, view: View, objects: Sequence[SceneObject], sensor_depth_m: Array | None = None
) -> Image.Image:
    """`colour` is the view's own, or the photo that was taken from the view's pose."""
    masks = visible_masks(view, objects, sensor_depth_m)
    return draw_marks(colour, place_marks(masks, (colour.shape[1], colour.shape[0])))


def _nearest_free(is_taken: Array, wanted: tuple[int, int], size: tuple[int, int]) -> tuple[int, int] | None:
    """The (column, row) where a label fits. There is nearly always room close by, so the search starts there."""
    for reach_px in (2 * max(size), 6 * max(size), 2 * max(is_taken.shape)):
        left, top = max(0, wanted[0] - reach_px), max(0, wanted[1] - reach_px)
        window = is_taken[top : max(0, wanted[1] + reach_px), left : wanted[0] + reach_px]
        rows, columns = np.nonzero(ndimage.maximum_filter(window, size[::-1], mode="constant", cval=1)[::2, ::2] == 0)
        if len(rows):
            rows, columns = 2 * rows + top, 2 * columns + left
            nearest = np.argmin((rows - wanted[1]) ** 2 + (columns - wanted[0]) ** 2)
            return int(columns[nearest]), int(rows[nearest])
    return None


def _deepest_pixel(mask: Array, size: tuple[int, int]) -> tuple[int, int]:
    """The centre of a chair's pixels is often not on the chair; the point farthest from its outline is."""
    [(rows, columns)] = ndimage.find_objects(mask.astype(np.uint8))
    depth_px = np.asarray(ndimage.distance_transform_cdt(np.pad(mask[rows, columns], 1)))
    deep = np.argwhere(depth_px == depth_px.max())
    row, column = deep[len(deep) // 2] - 1 + (rows.start, columns.start)
    return int((column + 0.5) * size[0] / mask.shape[1]), int((row + 0.5) * size[1] / mask.shape[0])


def _font(size: tuple[int, int]) -> ImageFont.FreeTypeFont:
    return font_of_height(max(16, max(size) // 36))


@functools.cache
def font_of_height(height_px: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(height_px)  # ships with Pillow, so marks look the same on every machine
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


def _colour(object_id: int) -> tuple[int, int, int]:
    """The same for an id in every image, and dark enough for white text."""
    red, green, blue = colorsys.hsv_to_rgb(object_id * 0.618 % 1, 0.9, 0.5)
    return int(255 * red), int(255 * green), int(255 * blue)
