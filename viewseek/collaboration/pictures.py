"""Drawing again, from an episode's trace and its scan, what the agents were shown."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from viewseek.collaboration.stage import Stage
from viewseek.scenes.marks import font_of_height
from viewseek.schemas.cameras import Camera
from viewseek.schemas.chat import EncodedImage
from viewseek.schemas.collaboration import Round, Shot, Standpoint
from viewseek.schemas.settings import AgentSettings, ImagePreparation

_REAL, _RENDERED, _ANSWER = "#0072b2", "#d55e00", "#009e73"
_CELL = (448, 336)


async def shown_again(
    stage: Stage, shots: Sequence[Shot], ids: Sequence[int], agents: AgentSettings, images: ImagePreparation
) -> list[EncodedImage]:
    """An image is the very one that was sent if its name is the shot's."""
    frames = {frame.number: frame for frame in stage.scene.trajectory.frames}
    taken = [(shot.planned, None if shot.frame is None else frames[shot.frame]) for shot in shots]
    return [(await stage.marked_view(placement, frame, ids, agents, images))[0] for placement, frame in taken]


async def answer_sheet(
    stage: Stage, last: Round, answer: int | Standpoint | None, agents: AgentSettings, images: ImagePreparation
) -> Image.Image:
    """The room from above with the last round's cameras, beside their views. A chosen object is marked alone."""
    ids = [answer] if isinstance(answer, int) else last.candidate_ids
    picture = await stage.map_picture(agents.map_px)
    plan = picture.marked(ids)
    draw = ImageDraw.Draw(plan)
    for number, shot in enumerate(last.shots):
        _draw_camera(draw, picture.camera, shot.standpoint, _RENDERED if shot.frame is None else _REAL, _letter(number))
    if isinstance(answer, Standpoint):
        _draw_camera(draw, picture.camera, answer, _ANSWER, "answer")
    for thing in (thing for thing in stage.scene.objects if thing.id == answer):
        corners, _ = picture.camera.project([thing.centre - thing.size / 2, thing.centre + thing.size / 2])
        draw.rectangle([*corners.min(axis=0), *corners.max(axis=0)], outline=_ANSWER, width=4)
    columns = math.ceil(len(last.shots) / 3)
    plan = ImageOps.contain(plan, (4 * _CELL[0], max(2, min(3, len(last.shots))) * _CELL[1]))
    sheet = Image.new(
        "RGB", (plan.width + columns * _CELL[0], max(plan.height, min(3, len(last.shots)) * _CELL[1])), "white"
    )
    sheet.paste(plan)
    for number, image in enumerate(await shown_again(stage, last.shots, ids, agents, images)):
        cell, is_real = (
            ImageOps.contain(Image.open(io.BytesIO(image.data)), _CELL),
            last.shots[number].frame is not None,
        )
        _caption(
            ImageDraw.Draw(cell),
            (6, 6),
            f"{_letter(number)}: {'photo' if is_real else 'rendering'}",
            _REAL if is_real else _RENDERED,
            "la",
        )
        sheet.paste(cell, (plan.width + number // 3 * _CELL[0], number % 3 * _CELL[1]))
    return sheet


def _draw_camera(draw: ImageDraw.ImageDraw, above: Camera, at: Standpoint, colour: str, name: str) -> None:
    (column, row), _ = above.project((at.x_m, at.y_m, 0))
    reach_px = above.intrinsics.width / 18
    wedge = np.array([column, row, column, row]) + reach_px * np.array([-1, -1, 1, 1])
    draw.pieslice(wedge.tolist(), -at.heading_deg - 30, -at.heading_deg + 30, outline=colour, width=4)
    _caption(draw, (column, row), name, colour, "mm")


def _caption(draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, colour: str, anchor: str) -> None:
    draw.text(at, text, colour, font_of_height(22), anchor, stroke_width=3, stroke_fill="white")


def _letter(number: int) -> str:
    """Cameras get letters, since numbers are objects."""
    return chr(ord("A") + number % 26)
