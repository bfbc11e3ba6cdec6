"""A renderer in this process, with the interface of the one on Ray Serve."""

from collections.abc import Sequence

from viewseek.rendering.renderer import Renderer
from viewseek.schemas.cameras import Camera
from viewseek.schemas.scene import Geometry, View


class LocalRendering:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer

    async def render(self, geometry: Geometry, cameras: Sequence[Camera]) -> list[View]:
        return self._renderer.render(self._renderer.add(geometry), cameras)
